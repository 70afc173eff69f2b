# The peer: mice with a survreg imputation step, at the fitted parameters (no parameter draw).
# Usage: Rscript mice_tobit.R M ITERATIONS REPEATS FILE
# FILE is a CSV with "<limit" cells. It prints JSON with the seconds of each call to mice().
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
cells <- read.csv(arguments[4], colClasses = "character")
limits <- lapply(cells, function(text) list(limit = as.numeric(sub("<", "", text))))
data <- data.frame(lapply(cells, function(text) suppressWarnings(as.numeric(text))))
seconds <- replicate(counts[3], system.time(
  mice(data, counts[1], "below", maxit = counts[2], blots = limits, printFlag = FALSE),
  gcFirst = FALSE
)[["elapsed"]])
cat(sprintf('{"seconds": [%s]}\n', toString(seconds)))
