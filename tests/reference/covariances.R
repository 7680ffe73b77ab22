# Writes covariances.json.gz: sandwich's covariances, and mgcv's unconditional covariance, variance
# components and predictions without random effects.
# Run from the root: Rscript tests/reference/covariances.R
suppressMessages({library(jsonlite); library(mgcv); library(sandwich); library(MASS)})
set.seed(2)
n <- 400
school <- sample(40, n, replace = TRUE, prob = runif(40, 0.3, 1))
d <- data.frame(x = round(runif(n, 0.1, 2), 4), z = round(runif(n), 4), w = round(runif(n, 0.5, 2), 2),
                g = factor(sample(c("a", "b", "c"), n, replace = TRUE)),
                school = factor(sprintf("s%02d", school)), pupil = factor(sprintf("p%03d", rep(1:200, 2))))
effect <- rnorm(40, 0, 0.5)[school] + rnorm(40, 0, 0.6)[school] * d$z + rnorm(200, 0, 0.4)[d$pupil]
eta <- sin(3 * d$x) * (1 + (d$g == "b")) / 2 + effect
d$y <- round(eta + rnorm(n, 0, 0.2 + 0.3 * d$x), 4)
d$count <- rpois(n, d$w * exp(eta))
d$yes <- rbinom(n, 1, plogis(2 * eta))
d$amount <- round(rgamma(n, 3, 3 / exp(eta)), 4)

errors <- function(v) unname(sqrt(diag(v)))
tight <- list(epsilon = 1e-13)
fits <- list(
  lm = lm(y ~ log(x) * g + poly(z, 2), d),
  weighted = lm(y ~ x * z + offset(z / 2), d, weights = w),
  poisson = glm(count ~ splines::ns(x, 3) + g + offset(log(w)), poisson, d, control = tight),
  binomial = glm(yes ~ x * g + z, binomial, d, control = tight),
  probit = glm(yes ~ x + z, binomial("probit"), d, control = tight),
  gamma = glm(amount ~ x + g, Gamma("log"), d, weights = w, control = tight))
kinds <- c("HC0", "HC1", "HC2", "HC3")
sandwiches <- lapply(fits, function(fit) list(
  rows = sapply(kinds, function(kind) errors(vcovHC(fit, type = kind)), simplify = FALSE),
  clusters = c(list(default = errors(vcovCL(fit, cluster = d$school))),
               sapply(kinds, function(kind) errors(vcovCL(fit, cluster = d$school, type = kind)),
                      simplify = FALSE))))
robust <- errors(sandwich(rlm(y ~ x + g, d, acc = 1e-12, maxit = 200)))
wald <- function(fit, at, v) drop(coef(fit)[at] %*% solve(v[at, at], coef(fit)[at])) / length(at)
v <- vcovHC(fits$lm, type = "HC3")
tests <- list(all = wald(fits$lm, 2:8, v), poly = wald(fits$lm, 5:6, v))

new <- d[1:40, ]
gams <- list(
  list("y ~ s(x) + s(z) + g", "gaussian"),
  list("y ~ s(x, by = g) + g + offset(z)", "gaussian"),
  list("count ~ s(x) + s(z) + offset(log(w))", "poisson"),
  list("yes ~ s(log(x)) + g", "binomial"))
unconditional <- lapply(gams, function(each) {
  fit <- gam(as.formula(each[[1]]), data = d, family = each[[2]], method = "REML")
  list(formula = each[[1]], family = each[[2]],
       plain = as.vector(predict(fit, new, se.fit = TRUE)$se.fit),
       se = as.vector(predict(fit, new, se.fit = TRUE, unconditional = TRUE)$se.fit),
       sandwich = unname(sqrt(rowSums((predict(fit, new, "lpmatrix") %*% vcov(fit, sandwich = TRUE)) *
                                      predict(fit, new, "lpmatrix")))))
})
mixed <- list(
  list("y ~ s(x) + s(school, bs = 're')", "gaussian"),
  list("y ~ s(x) + z + s(school, bs = 're') + s(school, z, bs = 're')", "gaussian"),
  list("y ~ x + s(school, bs = 're') + s(pupil, bs = 're')", "gaussian"),
  list("count ~ s(x) + offset(log(w)) + s(school, bs = 're')", "poisson"),
  list("yes ~ s(x) + s(school, bs = 're')", "binomial"))
components <- lapply(mixed, function(each) {
  fit <- gam(as.formula(each[[1]]), data = d, family = each[[2]], method = "REML")
  capture.output(table <- gam.vcomp(fit))
  if (is.list(table)) table <- table$vc
  random <- grep("school|pupil", rownames(table), value = TRUE)
  without <- predict(fit, new, se.fit = TRUE, exclude = random)
  list(formula = each[[1]], family = each[[2]], table = unname(table[rownames(table) != "s(x)", , drop = FALSE]),
       link = as.vector(without$fit), se = as.vector(without$se.fit))
})
file <- gzfile("tests/reference/covariances.json.gz", "w")
writeLines(toJSON(list(data = d, sandwiches = sandwiches, robust = robust, tests = tests,
                       unconditional = unconditional, components = components),
                  digits = 10, auto_unbox = TRUE, dataframe = "columns"), file)
close(file)
