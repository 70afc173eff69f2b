"""Multiple imputation by chained tobit regressions, with the parameters drawn too."""
