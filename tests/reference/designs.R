# The column names and row-weighted column sums of R's design matrices, for imputation 1.
# Usage: Rscript designs.R stacked.csv > designs.json
data <- subset(read.csv(commandArgs(TRUE)[1], stringsAsFactors = TRUE), .imp == 1, -c(.imp, .id))
data[["Pb (ug/L)"]] <- data$x
formulas <- c(
  "y ~ 1", "y ~ x + site - 1", "y ~ 0 + x:site", "y ~ site * factor(case)", "y ~ site / x",
  "y ~ x:age + age", "y ~ (x + age + site)^2 - x:age", "y ~ site:factor(case) + site",
  "y ~ -1 + site * factor(case)", "y ~ x * age * case", "y ~ site + x:site + age:site",
  "y ~ I(x^2) + I(-age^2) + I(2^-age) + I(x/2 - 1) + I(x * (age + 1)) + I(x^2^0.5)",
  "y ~ log(x + 1) + sqrt(x) + exp(age) + abs(age) + log1p(x) + log2(x)",
  "y ~ `Pb (ug/L)` + log(`Pb (ug/L)`):site", "y ~ I(x > 2) + as.factor(case)", "y ~ . - count"
)
cat(jsonlite::toJSON(digits = I(15), auto_unbox = TRUE, lapply(formulas, function(formula) {
  design <- model.matrix(as.formula(formula), data)
  list(formula = formula, names = I(colnames(design)), sums = I(unname(colSums(design * seq_len(nrow(design))))))
})), "\n")
