# Complete-data fits. Usage: Rscript models.R models.csv > models.json
suppressPackageStartupMessages({ library(survival); library(splines); library(lmerTest) })
data <- read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE)

report <- function(formula, family, table, df = numeric(), sds = numeric()) {
  list(
    formula = formula, family = family, terms = I(rownames(table)),
    estimate = I(unname(table[, 1])), std_error = I(unname(table[, 2])), df = I(unname(df)),
    sds = I(unname(sds))
  )
}
by_glm <- function(formula, family) {
  first <- glm(as.formula(formula), family, data, control = list(epsilon = 1e-14))
  report(formula, family, coef(summary(glm(as.formula(formula), family, data, start = coef(first)))))
}
by_coxph <- function(formula) {
  fit <- coxph(as.formula(formula), data, control = coxph.control(1e-12, 1e-14))
  report(formula, "cox", coef(summary(fit))[, c(1, 3), drop = FALSE])
}
by_lmer <- function(formula) {
  control <- lmerControl("bobyqa", optCtrl = list(rhoend = 1e-12), check.conv.singular = "ignore")
  fit <- lmer(as.formula(formula), data, control = control)
  table <- coef(summary(fit))
  report(formula, "gaussian", table, table[, "df"], sort(as.data.frame(VarCorr(fit))$sdcor))
}
by_glmer <- function(formula, family) {
  control <- glmerControl("bobyqa", tolPwrss = 1e-12, optCtrl = list(rhoend = 1e-10))
  fit <- glmer(as.formula(formula), data, family, control = control, nAGQ = 25)
  report(formula, family, coef(summary(fit)), sds = as.data.frame(VarCorr(fit))$sdcor)
}

cat(jsonlite::toJSON(digits = I(15), auto_unbox = TRUE, list(
  by_glm("y ~ ns(x, df = 3) * site", "gaussian"),
  by_glm("y ~ ns(log(dose), knots = c(-0.5, 0.4), Boundary.knots = c(-1, 1)) + x", "gaussian"),
  by_glm("case ~ ns(x, 4) + site", "binomial"),
  by_glm("count ~ x * log(dose) + I(x^2) + offset(log(time))", "poisson"),
  by_coxph("Surv(time, event) ~ x + log(dose) + site"),
  by_coxph("Surv(month, event) ~ x * site + ns(dose, df = 2)"),
  by_coxph("Surv(month, site == \"b\") ~ x + strata(case) + offset(log(dose))"),
  by_lmer("y ~ x + arm + (1 | subject)"),
  by_lmer("y ~ x * site + (1 | plate) + (1 | subject)"),
  by_lmer("y ~ arm + (1 | subject/site)"),
  by_lmer("log(dose) ~ x + (1 | plate)"),
  by_glmer("case ~ x + arm + (1 | subject)", "binomial"),
  by_glmer("count ~ x + offset(log(time)) + (1 | subject)", "poisson")
)), "\n")
