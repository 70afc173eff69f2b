"""Multiple imputation from one Bayesian model of all measurements, by Gibbs sampling."""
