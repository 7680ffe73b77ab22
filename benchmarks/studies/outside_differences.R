# Where nlreg and R give different fits to a published example, R's error on held-out rows.
# Rscript benchmarks/studies/outside_differences.R FILE; then outside_differences.py FILE
suppressMessages({library(mgcv); library(earth)})
set.seed(1)
cases <- list()

# `loss` gives the mean loss on `test` of a fit to `train`.
record <- function(name, fitter, formula, arguments, data, splits, loss) {
  losses <- vapply(splits, function(held) suppressWarnings(loss(data[-held, ], data[held, ])), 1)
  cases[[length(cases) + 1]] <<- list(
    name = name, fitter = fitter, formula = formula, arguments = arguments, data = as.list(data),
    splits = lapply(splits, function(held) held - 1), losses = losses
  )
}
folds <- function(data, k, repeats) unname(do.call(c, replicate(
  repeats, split(sample(nrow(data)), rep_len(1:k, nrow(data))), simplify = FALSE
)))
squared <- function(y, fit, test) mean((test[[y]] - predict(fit, test, type = "response"))^2)

# select=TRUE, on the simulation of mgcv's help. The held-out rows have the true mean for a response.
for (at in 1:20) {
  data <- gamSim(1, n = 1400, scale = 2, verbose = FALSE)
  data$y[401:1400] <- data$f[401:1400]
  formula <- "y ~ s(x0) + s(x1) + s(x2) + s(x3)"
  record("select=TRUE", "gam", formula, list(select = TRUE), data[1:5], list(401:1400), function(train, test)
    squared("y", mgcv::gam(as.formula(formula), data = train, method = "REML", select = TRUE), test))
}

mcycle <- MASS::mcycle
formulas <- c('accel ~ s(times, k = 20, bs = "ad")', "~ s(times)")
record("gaulss on mcycle", "gam", formulas, list(family = "gaulss"), mcycle, folds(mcycle, 10, 1), function(train, test) {
  found <- predict(mgcv::gam(lapply(formulas, as.formula), data = train, family = gaulss()), test, type = "response")
  -mean(dnorm(test$accel, found[, 1], 1 / found[, 2], log = TRUE))
})

data(meats, chem_proc_yield, permeability_qsar, package = "modeldata")
permeability <- as.data.frame(permeability_qsar)
wide <- list(
  fat = as.data.frame(meats[, c(1:100, 102)]), yield = as.data.frame(na.omit(chem_proc_yield)),
  permeability = permeability[, vapply(permeability, function(x) min(mean(x != 0), mean(x != 1)) > 0.05, NA)]
)
for (y in names(wide)) for (degree in if (y == "yield") 1:2 else 1) {
  formula <- paste(y, "~ .")
  record(paste("mars of", y, "at degree", degree), "mars", formula, list(degree = degree), wide[[y]],
    folds(wide[[y]], 10, 2), function(train, test) squared(y, earth(as.formula(formula), train, degree = degree), test))
}

suppressMessages(library(gam))
wage <- ISLR2::Wage[c("wage", "year", "age", "education")]
for (formula in c("wage ~ s(year, df = 4) + lo(age, span = 0.7) + education", "wage ~ lo(year, age, span = 0.5) + education"))
  record(formula, "gam", formula, list(), wage, folds(wage, 10, 1), function(train, test)
    squared("wage", gam::gam(as.formula(formula), data = train), test))

jsonlite::write_json(cases, commandArgs(TRUE)[1], digits = NA, auto_unbox = TRUE)
