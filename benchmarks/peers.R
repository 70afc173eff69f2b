# One peer on a table of benchmarks/lab_tables.py. Arguments: the peer, imputations, sweeps, the file.
# It prints the seconds of the fitting calls. Where the whole work would take long, a part of it is
# timed and multiplied up: its cost is proportional to the imputations, sweeps or pairs.
arguments <- commandArgs(trailingOnly = TRUE)
m <- as.integer(arguments[2])
sweeps <- as.integer(arguments[3])
table <- read.csv(arguments[4], colClasses = "character", na.strings = "")
cells <- table[grep("^a[0-9]", names(table))]
value <- data.frame(lapply(cells, function(x) as.numeric(sub("<", "", x))))
below <- data.frame(lapply(cells, function(x) !is.na(x) & startsWith(x, "<")))
limit <- data.frame(lapply(value, function(x) replace(x, is.na(x), max(x, na.rm = TRUE))))
below <- below | is.na(value) # for peers that take no gaps, a gap is a nondetect at the highest value
dose <- as.numeric(table$dose)
timed <- function(work) system.time(suppressWarnings(work), gcFirst = FALSE)[["elapsed"]]
set.seed(1)

peers <- list(
  mice = function() { # with its default of five iterations, and a survreg step
    library(mice)
    library(survival)
    assign("mice.impute.below", envir = globalenv(), function(y, ry, x, wy, limit, ...) {
      fit <- survreg(Surv(ifelse(ry, y, limit), ry, type = "left") ~ x, dist = "gaussian")
      centre <- fit$linear.predictors[wy]
      qnorm(pmax(1e-12, pnorm(limit[wy], centre, fit$scale)) * runif(sum(wy)), centre, fit$scale)
    })
    data <- cbind(replace(log(limit), below, NA), dose)
    blots <- lapply(log(limit), function(own) list(limit = own))
    iterations <- if (ncol(data) > 50) 1 else 5
    m * 5 / iterations * timed(mice(data, 1, "below", maxit = iterations, blots = blots, printFlag = FALSE))
  },
  MCMCglmm = function() { # as many sweeps as our job took
    library(MCMCglmm)
    p <- ncol(limit)
    ends <- data.frame(cbind(replace(log(limit), below, -Inf), log(limit))[, rep(1:p, each = 2) + c(0, p)])
    formula <- as.formula(sprintf("cbind(%s) ~ trait - 1", paste(names(ends), collapse = ", ")))
    run <- function(nitt) timed(MCMCglmm(
      formula, rcov = ~ us(trait):units, family = rep("cengaussian", p), data = ends,
      prior = list(R = list(V = diag(p), nu = p)), nitt = nitt, burnin = 0, thin = 1, verbose = FALSE
    ))
    part <- max(10, min(sweeps, round(1e8 / nrow(ends) / p^2)))
    run(2) # the first call loads code
    setting_up <- run(2)
    setting_up + (run(part + 2) - setting_up) * sweeps / part
  },
  zCompositions = function() { # lrDA's default of 1,000 iterations for each imputation
    library(zCompositions)
    x <- cbind(replace(limit, below, 0), whole = exp(dose))
    part <- if (nrow(x) * ncol(x) > 2e4) 2 else 20
    run <- function(n) timed(lrDA(x, 0, cbind(as.matrix(limit), 0), ini.cov = "multRepl", n.iters = n, z.warning = 1))
    run(1)
    setting_up <- run(1)
    setting_up + (run(part + 1) - setting_up) * 1000 * m / part
  },
  survival = function() {
    library(survival)
    timed(survreg(Surv(log(limit$a0), !below[, 1], type = "left") ~ dose + table$plate, dist = "gaussian"))
  },
  NADA = function() {
    library(NADA)
    timed(for (j in seq_along(value)) {
      x <- value[!is.na(value[[j]]), j]
      censored <- below[!is.na(value[[j]]), j]
      for (fitted in list(cenmle(x, censored), cenfit(x, censored), cenros(x, censored))) mean(fitted)
    })
  },
  `NADA's cenken` = function() { # Kendall's tau alone
    library(NADA)
    choose(ncol(limit), 2) * timed(cenken(limit$a0, below[, 1], limit$a1, below[, 2]))
  }
)
sink(nullfile())
seconds <- suppressMessages(peers[[arguments[1]]]())
sink()
cat(seconds)
