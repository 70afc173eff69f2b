# The peers of `fit`. Usage: Rscript likelihood_peers.R bivariate|tobit REPEATS FILE
# FILE is a CSV with "<limit" cells, whose last column is the response. It prints JSON with the
# seconds of each repeat, which cover the fit with its standard errors, and the first slope.
suppressPackageStartupMessages(library(survival))
arguments <- commandArgs(trailingOnly = TRUE)
cells <- read.csv(arguments[3], colClasses = "character")
below <- sapply(cells, startsWith, "<")
values <- sapply(cells, function(text) as.numeric(sub("<", "", text)))
last <- ncol(values)

# The published recipe: optim over a likelihood that calls integrate() for each censored x.
bivariate <- function() {
  deviance <- function(p) {
    if (min(p[c(3, 5)]) <= 0) return(Inf)
    -sum(vapply(seq_len(nrow(values)), function(i) {
      given <- if (below[i, 2]) pnorm else dnorm
      joint <- function(x) given(values[i, 2], p[1] + p[2] * x, p[3]) * dnorm(x, p[4], p[5])
      log(if (below[i, 1]) integrate(joint, -Inf, values[i, 1])$value else joint(values[i, 1]))
    }, 0))
  }
  line <- lm(values[, 2] ~ values[, 1])
  start <- c(coef(line), sigma(line), mean(values[, 1]), sd(values[, 1]))
  optim(start, deviance, hessian = TRUE)$par[2]
}

tobit <- function() {
  coef(survreg(Surv(values[, last], !below[, last], type = "left") ~ values[, -last], dist = "gaussian"))[2]
}

seconds <- numeric(as.integer(arguments[2]))
for (i in seq_along(seconds)) {
  seconds[i] <- system.time(slope <- get(arguments[1])())[["elapsed"]]
}
cat(sprintf('{"seconds": [%s], "slope": %.10g}\n', toString(seconds), slope))
