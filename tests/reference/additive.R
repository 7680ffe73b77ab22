# Writes additive.json.gz: R's results for lm, glm, rlm, gam, mgcv and smooth.spline.
# Run from this folder: Rscript additive.R
suppressMessages({library(jsonlite); library(splines)})
set.seed(1)
n <- 400
d <- data.frame(x0 = runif(n), x1 = runif(n), x2 = runif(n), x3 = runif(n))
d <- round(d, 5)
d$g <- factor(sample(letters[1:3], n, TRUE))
d$site <- factor(sample(sprintf("s%03d", 1:120), n, TRUE))
d$w <- rep(c(1, 4), n / 2)
d$exposure <- round(runif(n, 0.5, 3), 3)
d$trials <- sample(3:12, n, TRUE)
d$skew <- round(rlnorm(n, 0, 1.2), 4)
f0 <- function(x) 2 * sin(pi * x)
f1 <- function(x) exp(2 * x)
f2 <- function(x) 0.2 * x^11 * (10 * (1 - x))^6 + 10 * (10 * x)^3 * (1 - x)^10
f <- with(d, f0(x0) + f1(x1) + f2(x2))
hills <- with(d, 1.2 * exp(-(x0 - 0.2)^2 / 0.09 - (x1 - 0.3)^2 / 0.16) +
  0.8 * exp(-(x0 - 0.7)^2 / 0.09 - (x1 - 0.8)^2 / 0.16))
d$y <- f + rnorm(n, 0, 2)
d$hit <- rbinom(n, 1, plogis((f - 8) / 2.5))
d$hits <- rbinom(n, d$trials, plogis((f - 8) / 4))
d$share <- d$hits / d$trials
d$count <- rpois(n, d$exposure * exp(f / 8))
d$over <- rnbinom(n, size = 3, mu = exp(f / 5))
d$size <- rgamma(n, 6, 6 / exp(f / 10))
d$height <- hills + rnorm(n, 0, 0.15)
d$mixed <- with(d, ifelse(g == "a", f0(x2), ifelse(g == "b", f1(x2), f2(x2)))) + rnorm(n, 0, 1.5)
d$varying <- with(d, f2(x2) * x1) + rnorm(n)
d$wave <- with(d, sin(2 * pi * x0) + cos(4 * pi * x0)) + rnorm(n, 0, 0.5)
d$grouped <- f0(d$x0) + rnorm(120)[d$site] + rnorm(n)
d$bent <- log(d$skew) + d$x0 + rnorm(n, 0, 0.5)
d$wild <- with(d, 1 + 2 * x0 - x1) + rt(n, 2)
odds <- cbind(1, exp(f0(d$x0) - 1.5), exp(3 * d$x1 - 1.5))
d$kind <- factor(apply(odds, 1, function(p) sample(c("p", "q", "r"), 1, prob = p)))
numeric <- vapply(d, is.double, TRUE) & names(d) != "share"
d[numeric] <- round(d[numeric], 5)
some <- seq(1, n, by = 4)
new <- d[1:5, ]
new$x0 <- c(-0.2, 0.1, 0.5, 0.9, 1.3)

case <- function(formula, family = "gaussian", weights = NULL, ...) {
  list(formula = formula, family = family, weights = weights, arguments = list(...))
}
fit <- function(fitter, spec, ...) {
  call <- list(formula = as.formula(spec$formula), data = d, ...)
  if (!is.null(spec$weights)) call$weights <- d[[spec$weights]]
  do.call(fitter, c(call, spec$arguments))
}
family_of <- function(spec) eval(parse(text = spec$family))
plain <- function(x) unname(as.vector(x))

linear <- lapply(list(
  case("y ~ x0 + bs(x2, df = 6) + g"),
  case("y ~ poly(x1, 3) + g * x0", weights = "w"),
  case("y ~ x0 + I(2 * x0) + g + site"),
  case("y ~ 0 + x0 + x1 + offset(x2)")
), function(spec) {
  m <- fit(lm, spec)
  band <- suppressWarnings(predict(m, new, interval = "prediction", se.fit = TRUE))
  c(spec, list(
    names = names(coef(m)), coef = plain(coef(m)), se = plain(sqrt(diag(vcov(m)))),
    sigma = sigma(m), loglik = plain(logLik(m)), aic = AIC(m), bic = BIC(m),
    lower = plain(confint(m)[, 1]), leverage = plain(hatvalues(m))[some],
    cooks = plain(cooks.distance(m))[some], standardized = plain(rstandard(m))[some],
    studentized = plain(rstudent(m))[some], new_fit = plain(band$fit[, 1]),
    new_se = plain(band$se.fit), new_upper = plain(band$fit[, 3])
  ))
})

generalised <- lapply(list(
  case("hit ~ x1 + ns(x2, 4) + g", "binomial"),
  case("hit ~ x1 + x2", "binomial(link = probit)", "w"),
  case("hit ~ x1 + x2", "binomial(link = cloglog)"),
  case("hit ~ x1 + x2", "binomial(link = cauchit)"),
  case("cbind(hits, trials - hits) ~ x1 + poly(x2, 3)", "binomial"),
  case("cbind(hits, trials - hits) ~ x1 + g", "binomial", "w"),
  case("share ~ x1 + g", "binomial", "trials"),
  case("share ~ x1 + g", "quasibinomial", "trials"),
  case("count ~ x1 + g + offset(log(exposure))", "poisson"),
  case("count ~ x1 + x2", "poisson(link = sqrt)", "w"),
  case("over ~ x1 + x2 - 1", "quasipoisson"),
  case("size ~ x1 + g", "Gamma"),
  case("size ~ x1 + x2", "Gamma(link = log)", "w"),
  case("size ~ x1 + x2", "inverse.gaussian(link = log)"),
  case("size ~ x1 + g", "inverse.gaussian"),
  case("size ~ x1 + g", "gaussian(link = log)", "w"),
  case("size ~ x1 + g", "quasi(link = log, variance = 'mu^2')")
), function(spec) {
  m <- fit(glm, spec, family = family_of(spec), control = glm.control(1e-15, 200))
  band <- predict(m, new, type = "response", se.fit = TRUE)
  c(spec, list(
    names = names(coef(m)), coef = plain(coef(m)), se = plain(sqrt(diag(vcov(m)))),
    p_value = plain(coef(summary(m))[, 4]), deviance = deviance(m), aic = AIC(m),
    null_deviance = m$null.deviance, dispersion = summary(m)$dispersion,
    new_fit = plain(band$fit), new_se = plain(band$se.fit), cooks = plain(cooks.distance(m))[some],
    pearson = plain(resid(m, "pearson"))[some], standardized = plain(rstandard(m))[some],
    dropped = diff(drop1(m)$Deviance[1:2])
  ))
})

robust <- lapply(list(
  case("wild ~ x0 + x1 + g"), case("wild ~ x0 + x1", weights = "w"), case("wild ~ x0", k = 2)
), function(spec) {
  m <- fit(MASS::rlm, spec, acc = 1e-12, maxit = 500)
  c(spec, list(coef = plain(coef(m)), se = plain(coef(summary(m))[, 2]), scale = m$s, trust = m$w[some]))
})

m <- MASS::glm.nb(over ~ x1 + ns(x2, 4), d, control = glm.control(1e-12, 100))
negative_binomial <- list(coef = plain(coef(m)), se = plain(sqrt(diag(vcov(m)))), theta = m$theta, aic = AIC(m))
m <- nnet::multinom(kind ~ x0 + x1, d, reltol = 1e-15, maxit = 1000, trace = FALSE, Hess = TRUE)
multinomial <- list(coef = plain(t(coef(m))), se = plain(sqrt(diag(vcov(m)))), deviance = deviance(m))

splines <- lapply(list(list(df = 8), list(lambda = 1e-3), list()), function(arguments) {
  m <- do.call(smooth.spline, c(list(d$x2, d$y, d$w, all.knots = TRUE, tol = 1e-9), arguments))
  list(arguments = arguments, df = m$df, lam = m$lambda, fitted = predict(m, d$x2[some])$y)
})

suppressMessages(library(gam))
tight <- gam.control(epsilon = 1e-12, bf.epsilon = 1e-12, maxit = 200, bf.maxit = 2000)
backfitted <- lapply(list(
  case("y ~ s(x0, df = 4) + s(x1, 3) + s(x2, df = 9) + g"),
  case("y ~ s(x2, df = 7) + bs(x1, df = 4) + x0", weights = "w"),
  case("bent ~ s(skew, df = 6) + x0"),
  case("hit ~ s(x1, df = 3) + s(x2, df = 6)", "binomial"),
  case("cbind(hits, trials - hits) ~ s(x2, df = 6) + x1", "binomial"),
  case("count ~ s(x2, df = 6) + s(x0, df = 3) + offset(log(exposure))", "poisson"),
  case("size ~ s(x2, df = 6) + x1", "Gamma(link = log)"),
  case("size ~ s(x2, df = 6) + x1", "Gamma"),
  case("size ~ s(x2, df = 5) + x1", "inverse.gaussian(link = log)"),
  case("over ~ s(x2, df = 5) + x1", "quasipoisson"),
  case("y ~ lo(x2, span = 0.25) + s(x1, 3) + g"),
  case("y ~ lo(x2, span = 0.4, degree = 2) + lo(x0)"),
  case("hit ~ lo(x2, span = 0.4) + x1", "binomial")
), function(spec) {
  m <- fit(gam, spec, family = family_of(spec), control = tight)
  c(spec, list(fitted = plain(fitted(m))[some], df_residual = m$df.residual))
})
detach("package:gam", unload = TRUE)

suppressMessages(library(mgcv))
usual <- "~ s(x0) + s(x1) + s(x2) + s(x3)"
chosen <- lapply(list(
  case(paste("y", usual), method = "REML"),
  case(paste("y", usual), method = "GCV.Cp"),
  case(paste("y", usual), method = "REML", select = TRUE),
  case(paste("y", usual), weights = "w", method = "REML"),
  case(paste("hit", usual), "binomial", method = "REML"),
  case(paste("count", usual, "+ offset(log(exposure))"), "poisson", method = "REML"),
  case(paste("count", usual, "+ offset(log(exposure))"), "poisson", method = "GCV.Cp"),
  case(paste("size", usual), "Gamma(link = log)", method = "REML"),
  case(paste("over", usual), "nb", method = "REML"),
  case("y ~ s(x0, bs = 'cr') + s(x1, bs = 'ps') + s(x2, bs = 'cr', k = 20)", method = "REML"),
  case("y ~ s(x2, k = 8, fx = TRUE) + s(x1, k = 30)", method = "REML"),
  case("bent ~ s(skew, k = 10) + x0", method = "REML"),
  case("wave ~ s(x0, bs = 'cc')", method = "REML"),
  case("mixed ~ g + s(x2, by = g)", method = "REML"),
  case("varying ~ s(x2, by = x1)", method = "REML"),
  case("grouped ~ s(x0) + s(site, bs = 're')", method = "REML"),
  case("grouped ~ s(x0) + s(site, bs = 're')", method = "GCV.Cp"),
  case("mixed ~ s(x2) + s(g, bs = 're') + s(g, x2, bs = 're')", method = "REML"),
  case("height ~ s(x0, x1)", method = "REML"),
  case("height ~ s(x0, x1, x3, k = 50)", method = "REML"),
  case("height ~ te(x0, x1)", method = "REML"),
  case("height ~ te(x0, x1, k = c(4, 7))", method = "REML"),
  case("height ~ ti(x0) + ti(x1) + ti(x0, x1)", method = "REML"),
  case("height ~ s(x0) + s(x1) + ti(x0, x1)", method = "REML")
), function(spec) {
  m <- fit(gam, spec, family = family_of(spec))
  band <- predict(m, se.fit = TRUE)
  c(spec, list(
    link = plain(band$fit)[some], se = plain(band$se.fit)[some], edf = plain(summary(m)$edf),
    p_value = plain(summary(m)$s.pv), worst = plain(concurvity(m)[1, -1])
  ))
})
numbered <- transform(d, kind = as.integer(kind) - 1)
m <- gam(list(kind ~ s(x0) + s(x1), ~ s(x0) + s(x1)), data = numbered, family = multinom(K = 2))
multinomial$smooth <- predict(m, type = "response")[some, ]

out <- gzfile("additive.json.gz", "w")
writeLines(toJSON(list(
  data = as.list(d), some = some - 1, new_x0 = new$x0, linear = linear, generalised = generalised,
  robust = robust, negative_binomial = negative_binomial, multinomial = multinomial,
  splines = splines, backfitted = backfitted, chosen = chosen
), digits = I(12), auto_unbox = TRUE, na = "null", null = "null"), out)
close(out)
