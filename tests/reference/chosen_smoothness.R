# Writes chosen_smoothness.json.gz: mgcv's AIC and theta, and glm's fits of quasi families.
# Run from the root: Rscript tests/reference/chosen_smoothness.R
suppressMessages({library(jsonlite); library(mgcv)})
set.seed(1)
sets <- lapply(1:6, function(i) {
  group <- rep(1:120, each = 3)
  d <- data.frame(g = factor(sprintf("g%03d", group)), h = factor(sprintf("h%02d", group %% 20)),
                  x = round(runif(360), 4), z = round(runif(360), 4))
  d$y <- round(sin(6 * d$x) + rnorm(360, 0, 0.5), 4)
  d$count <- rnbinom(360, size = 2, mu = exp(1 + d$x + rnorm(120, 0, 0.7)[group]))
  formulas <- c("y ~ s(x) + s(z)", "y ~ s(x) + s(h, bs='re')", "y ~ s(x) + s(g, bs='re')")
  fits <- lapply(formulas, function(f) gam(as.formula(f), data = d, method = "REML"))
  counts <- gam(count ~ x + s(g, bs = "re"), data = d, family = nb(), method = "REML")
  list(data = d, aic = setNames(lapply(fits, AIC), formulas), theta = counts$family$getTheta(TRUE))
})
families <- c("quasi(link=log, var=mu^2)", "quasi(log, mu)", "quasi(variance=mu^2, sqrt)")
quasis <- lapply(families, function(text) {
  family <- eval(parse(text = sub("(mu[\\^23]*)", "'\\1'", text)))
  d <- sets[[1]]$data
  fit <- glm(count ~ x, family, d, start = c(1, 1), control = list(epsilon = 1e-15, maxit = 500))
  list(coef = coef(fit), se = sqrt(diag(vcov(fit))))
})
file <- gzfile("tests/reference/chosen_smoothness.json.gz", "w")
writeLines(toJSON(list(sets = sets, quasi = setNames(quasis, families)), digits = 10,
                  auto_unbox = TRUE, dataframe = "columns"), file)
close(file)
