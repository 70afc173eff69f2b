# The joint Gibbs sampler of MCMCglmm on a CSV with "<limit" cells. Arguments: sweeps, file.
suppressMessages(library(MCMCglmm))
arguments <- commandArgs(trailingOnly = TRUE)
cells <- read.csv(arguments[2], colClasses = "character")
upper <- sapply(cells, function(x) as.numeric(sub("<", "", x)))
lower <- ifelse(sapply(cells, startsWith, "<"), -Inf, upper)
p <- ncol(cells)
ends <- data.frame(cbind(lower, upper)[, rep(1:p, each = 2) + c(0, p)])
formula <- as.formula(sprintf("cbind(%s) ~ trait - 1", paste(names(ends), collapse = ", ")))
seconds <- system.time(MCMCglmm(
  formula, rcov = ~ us(trait):units, family = rep("cengaussian", p), data = ends,
  prior = list(R = list(V = diag(p), nu = p)),
  nitt = as.integer(arguments[1]), burnin = 0, thin = 20, pl = TRUE, verbose = FALSE
))[["elapsed"]]
cat(sprintf('{"seconds": [%f]}', seconds))
