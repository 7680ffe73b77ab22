# Writes series.json.gz: mgcv's method, gamma and offset, and AR(1) errors by bam, gamm and nlme.
# The data are those of the examples in ?gam, ?bam and ?gamm.
# Run from the root: Rscript tests/reference/series.R
suppressMessages({library(jsonlite); library(mgcv)})
rounded <- function(d) data.frame(lapply(d, function(x) if (is.double(x)) round(x, 4) else x))
ar1 <- function(n, rho) as.numeric(arima.sim(list(ar = rho), n)) * sqrt(1 - rho^2)
some <- seq(1, 400, by = 5)
curve <- function(fit, rows, ...) {
  found <- predict(fit, rows, se.fit = TRUE)
  list(link = as.numeric(found$fit), se = as.numeric(found$se.fit), edf = sum(fit$edf), ...)
}

set.seed(2)
d <- gamSim(1, n = 400, dist = "normal", scale = 2, verbose = FALSE)
d <- transform(d, t = 1:400, fac = factor(rep(1:20, each = 20)), w = runif(400, 0.5, 2),
               exposure = runif(400, 1, 5))
d <- transform(d, count = rpois(400, exp(f / 5)), events = rpois(400, exposure * exp(f / 8)),
               serial = f + 2 * ar1(400, 0.6), start = t %% 20 == 1,
               mixed = f + rnorm(20, 0, 2)[fac] + 2 * as.numeric(replicate(20, ar1(20, 0.6))),
               cases = rpois(400, exp(1 + f / 5 + 0.3 * ar1(400, 0.7))),
               hit = rbinom(400, 1, plogis((f - 8) / 3 + 2 * ar1(400, 0.8))),
               amount = qgamma(pnorm(ar1(400, 0.5)), 5, 5) * exp(f / 8))
d <- transform(d, grouped = f + rnorm(20, 0, 2)[fac] + rnorm(400, 0, 2),
               trend = 0.2 * (t / 400)^11 * (10 * (1 - t / 400))^6 +
                 10 * (10 * t / 400)^3 * (1 - t / 400)^10 + 2 * ar1(400, 0.6))
d <- rounded(d[setdiff(names(d), c("f", "f0", "f1", "f2", "f3"))])
four <- "~ s(x0, k=10) + s(x1, k=10) + s(x2, k=10) + s(x3, k=10)"

chosen <- list()
for (response in c("y", "count")) for (method in c("ML", "REML", "GCV.Cp")) for (gamma in c(1, 2)) {
  family <- if (response == "y") "gaussian" else "poisson"
  fit <- gam(as.formula(paste(response, four)), family, d, method = method, gamma = gamma)
  chosen[[length(chosen) + 1]] <- curve(fit, d[some, ], formula = paste(response, four),
                                        family = family, method = method, gamma = gamma)
}
fast <- curve(bam(as.formula(paste("y", four)), data = d, method = "fREML"), d[some, ])
ml <- lme(grouped ~ x1 + poly(x2, 5), d, ~ 1 | fac, method = "ML")

with_offset <- gam(events ~ s(x2, k = 10), poisson, d, offset = log(exposure), method = "REML")
linear <- glm(events ~ x1, poisson, d, offset = log(exposure))
offsets <- list(
  gam = curve(with_offset, d[some, ], fitted = fitted(with_offset)[some],
              without_newdata = as.numeric(predict(with_offset))[some]),
  glm = list(coef = coef(linear), link = unname(predict(linear, d[some, ])),
             null_deviance = linear$null.deviance),
  lm = unname(predict(lm(y ~ x1, d, offset = 2 * x0), d[some, ])))

given <- lapply(list(c("serial", "gaussian"), c("cases", "poisson"), c("cases", "quasipoisson"),
                     c("hit", "binomial"), c("amount", "Gamma(link='log')"), c("cases", "nb"),
                     c("serial", "scat")), function(case) {
  formula <- paste(case[1], gsub("k=10", "bs='cr', k=10", four))
  fit <- bam(as.formula(formula), eval(parse(text = case[2])), d, rho = 0.5, AR.start = start,
             discrete = case[2] != "gaussian")
  curve(fit, d[some, ], formula = formula, family = case[2], scale = fit$sig2)
})
weighted <- bam(as.formula(given[[1]]$formula), data = d, weights = w, rho = 0.6)

estimated <- function(fit) {
  curve(fit$gam, d[some, ], rho = coef(fit$lme$modelStruct$corStruct, unconstrained = FALSE))
}
trend <- gamm(trend ~ s(t, k = 20), data = d, correlation = corAR1(), method = "REML")
within <- gamm(mixed ~ s(x0, bs = "cr") + s(x1, bs = "cr") + s(x2, bs = "cr"), data = d,
               random = list(fac = ~1), correlation = corAR1(form = ~ 1 | fac), method = "REML")

kept <- sort(sample(400, 280))
irregular <- transform(d, t = round(t + runif(400, -0.4, 0.4), 3))[kept, ]
least_squares <- function(rows, correlation, method) {
  fit <- gls(serial ~ x1 + poly(x2, 5), rows, correlation, varFixed(~ I(1 / w)), method = method)
  list(coef = unname(coef(fit)), se = unname(sqrt(diag(vcov(fit)))), sigma = fit$sigma,
       rho = as.numeric(intervals(fit)$corStruct), loglik = as.numeric(logLik(fit)),
       aic = AIC(fit), normalized = as.numeric(resid(fit, "normalized")),
       f_value = anova(fit, type = "marginal")$`F-value`[3])
}

file <- gzfile("tests/reference/series.json.gz", "w")
writeLines(toJSON(list(
  data = d, some = some - 1, kept = kept - 1, irregular_t = irregular$t, chosen = chosen,
  fast = fast, ml_sd = as.numeric(VarCorr(ml)[, "StdDev"]), offsets = offsets, given = given,
  weighted = curve(weighted, d[some, ], scale = weighted$sig2), trend = estimated(trend),
  within = c(estimated(within), list(sd = as.numeric(tail(VarCorr(within$lme)[, "StdDev"], 2)))),
  gaps = least_squares(d[kept, ], corAR1(form = ~ t | fac), "REML"),
  gaps_ml = least_squares(d[kept, ], corAR1(form = ~ t | fac), "ML"),
  irregular = least_squares(irregular, corCAR1(form = ~t), "REML")
), digits = 7, auto_unbox = TRUE, dataframe = "columns"), file)
close(file)
