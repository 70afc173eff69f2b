# survreg on left, right and interval censoring. Usage: Rscript tobit.R tobit.csv > tobit.json
library(survival)
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)
cat(jsonlite::toJSON(digits = I(15), auto_unbox = TRUE, lapply(c("left", "right", "mixed"), function(side) {
  ends <- log(data[paste0(side, c("_lower", "_upper"))])
  fit <- survreg(
    Surv(ends[[1]], ends[[2]], type = "interval2") ~ x * site + offset(w), data,
    dist = "gaussian", control = survreg.control(rel.tolerance = 1e-13)
  )
  list(
    side = side, terms = names(coef(fit)), estimates = unname(coef(fit)), sigma = fit$scale,
    std_errors = unname(sqrt(diag(vcov(fit))))[seq_along(coef(fit))], log_likelihood = fit$loglik[2]
  )
})), "\n")
