# The peer: mice with a survreg imputation step, at the fitted parameters (no parameter draw).
# Usage: Rscript mice_tobit.R M ITERATIONS REPEATS FILE...
# Each FILE is a CSV with "<limit" cells. For each it prints a line of JSON with the seconds of
# every repeat, which cover the call to mice() alone, and the pooled slope of column 2 on column 1.
suppressPackageStartupMessages({
  library(mice)
  library(survival)
})

mice.impute.below <- function(y, ry, x, wy, limit, ...) {
  fit <- survreg(Surv(ifelse(ry, y, limit), ry, type = "left") ~ x, dist = "gaussian")
  centre <- fit$linear.predictors[wy]
  mass <- pnorm(limit[wy], centre, fit$scale)
  qnorm(mass * runif(sum(wy)), centre, fit$scale)
}

arguments <- commandArgs(trailingOnly = TRUE)
counts <- as.integer(arguments[1:3])
set.seed(1)
for (file in arguments[-(1:3)]) {
  cells <- read.csv(file, colClasses = "character")
  limits <- lapply(cells, function(text) list(limit = as.numeric(sub("<", "", text))))
  data <- data.frame(lapply(cells, function(text) suppressWarnings(as.numeric(text))))
  seconds <- numeric(counts[3])
  for (i in seq_along(seconds)) {
    seconds[i] <- system.time(
      imputed <- mice(data, counts[1], "below", maxit = counts[2], blots = limits, printFlag = FALSE),
      gcFirst = FALSE
    )[["elapsed"]]
  }
  fits <- lapply(complete(imputed, "all"), function(d) lm(d[[2]] ~ d[[1]]))
  slope <- summary(pool(fits), conf.int = TRUE)[2, ]
  cat(sprintf(
    '{"seconds": [%s], "estimate": %.10g, "ci_low": %.10g, "ci_high": %.10g}\n',
    toString(seconds), slope$estimate, slope[["2.5 %"]], slope[["97.5 %"]]
  ))
}
