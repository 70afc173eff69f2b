# What R makes of a stacked download. Usage: Rscript pooling.R stacked.csv > pooling.json
suppressPackageStartupMessages(library(mice))
stacked <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE, check.names = FALSE)
imputed <- as.mids(stacked)

analyse <- function(formula, family, reduced = NULL) {
  fit <- function(formula) {
    as.mira(lapply(complete(imputed, "all"), function(data) {
      if (family == "gaussian") return(lm(as.formula(formula), data))
      # glm takes its standard errors from the weights before its last step, so it runs twice.
      first <- glm(as.formula(formula), family, data, control = list(epsilon = 1e-14))
      glm(as.formula(formula), family, data, start = coef(first))
    }))
  }
  fits <- fit(formula)
  pooled <- pool(fits)
  rows <- summary(pooled, conf.int = TRUE)
  list(
    formula = formula, family = family,
    pooled = data.frame(
      term = as.character(rows$term), estimate = rows$estimate, std_error = rows$std.error,
      df = rows$df, p_value = rows$p.value, ci_low = rows[["2.5 %"]], ci_high = rows[["97.5 %"]],
      riv = pooled$pooled$riv, fmi = pooled$pooled$fmi
    ),
    first = unname(summary(fits$analyses[[1]])$coefficients[, c(1, 2, 4)]),
    d1 = if (is.null(reduced)) numeric() else as.vector(D1(fits, fit(reduced))$result)
  )
}

cat(jsonlite::toJSON(digits = I(15), auto_unbox = TRUE, list(
  analyse("log(y) ~ log(x) + site + age", "gaussian", "log(y) ~ log(x) + age"),
  analyse("log(y) ~ log(x) * site + I(age^2)", "gaussian", "log(y) ~ log(x) + site + I(age^2)"),
  analyse("case ~ log(x) + site", "binomial", "case ~ log(x)"),
  analyse("count ~ log10(x) + age + offset(log(y))", "poisson")
)), "\n")
