# MCMCglmm on the viral loads. Arguments: sweeps after a burn-in of 500, and the file.
suppressMessages(library(MCMCglmm))
arguments <- commandArgs(trailingOnly = TRUE)
data <- subset(read.csv(arguments[2]), !is.na(RNA))
data$lower <- ifelse(data$RNAcens == 1, -Inf, log10(data$RNA))
data$upper <- ifelse(data$RNAcens == 2, Inf, log10(data$RNA))
data$Fup <- factor(data$Fup)
prior <- list(R = list(V = 1, nu = 0.002), G = list(list(V = 1, nu = 2, alpha.mu = 0, alpha.V = 1)))
set.seed(1)
seconds <- system.time(fit <- MCMCglmm(
  cbind(lower, upper) ~ Fup, random = ~Patid, family = "cengaussian", data = data, prior = prior,
  nitt = 500 + as.integer(arguments[1]), burnin = 500, thin = 1, verbose = FALSE
))[["elapsed"]]
draws <- cbind(fit$Sol, fit$VCV)
cat(jsonlite::toJSON(digits = NA, list(
  seconds = seconds, mean = unname(colMeans(draws)), sd = unname(apply(draws, 2, sd)),
  ess = unname(effectiveSize(draws))
)))
