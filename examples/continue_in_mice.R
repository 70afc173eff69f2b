# Imputes a lab's file on a sublod service, and analyses the imputations with mice.
# Usage: Rscript continue_in_mice.R [URL [FILE]]. A key, if one is needed, goes in SUBLOD_API_KEY.
library(curl)
library(jsonlite, warn.conflicts = FALSE)
library(mice, warn.conflicts = FALSE)

arguments <- commandArgs(trailingOnly = TRUE)
service <- c(arguments, "http://127.0.0.1:8000")[1]
file <- c(arguments[-1], "sublod/examples/wells.csv")[1]

ask <- function(path, handle = new_handle(), ...) {
  handle_setheaders(handle, Authorization = paste("Bearer", Sys.getenv("SUBLOD_API_KEY")), ...)
  reply <- curl_fetch_memory(paste0(service, path), handle)
  text <- rawToChar(reply$content)
  if (reply$status_code >= 400) stop(fromJSON(text)$detail)
  text
}

dataset <- fromJSON(ask("/v1/datasets", handle_setform(new_handle(), file = form_file(file))))

# Name the analysis that is to follow, so that the imputations are valid for it.
request <- list(
  kind = "impute", dataset = dataset$id, seed = 1,
  analyses = list(list(formula = "log(lead) ~ log(zinc) + land_use"))
)
body <- new_handle(postfields = toJSON(request, auto_unbox = TRUE))
job <- fromJSON(ask("/v1/jobs", body, "Content-Type" = "application/json"))
while (is.null(job$finished)) job <- fromJSON(ask(job$links$self, Prefer = "wait=60"))

stacked <- ask(paste0("/v1/jobs/", job$id, "/imputations?include_original=true"))
imputed <- as.mids(read.csv(text = stacked, stringsAsFactors = TRUE))
pooled <- summary(pool(with(imputed, lm(log(lead) ~ log(zinc) + land_use))))
write.csv(pooled, row.names = FALSE)
