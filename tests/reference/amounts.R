# Writes amounts.json.gz: mgcv's fits of the tw, Tweedie, betar and scat families, and of nb.
# Run from the root: Rscript tests/reference/amounts.R
# swiss is from R's datasets (Mosteller and Tukey 1977).
suppressMessages({library(jsonlite); library(mgcv)})
set.seed(1)
n <- 400
d <- data.frame(x = round(runif(n), 4), z = round(runif(n), 4), w = sample(1:3, n, TRUE),
                g = factor(sprintf("g%02d", rep(1:20, 20))), t = round(runif(n, 0.5, 2), 2))
f <- sin(6 * d$x) + d$z^2 + rnorm(20, 0, 0.3)[d$g]
d$amount <- signif(rTweedie(d$t * exp(f), p = 1.4, phi = 1.5), 6)
d$share <- signif(rbeta(n, 8 * plogis(f - 1), 8 * plogis(1 - f)), 6)
d$level <- signif(4 + f + 0.5 * rt(n, 4), 6)
d$edge <- replace(d$share, 1:6, c(0, 0, 0, 0, 1, 1))
d$count <- rnbinom(n, size = 2, mu = (2 + f)^2)
stored <- list(simulated = d, swiss = swiss)
bundled <- c("auto", "concrete", "mcycle", "wage")
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))
data <- c(stored, sapply(bundled, read, simplify = FALSE))

cr <- function(formula) gsub("S\\((\\w+)\\)", "s(\\1, bs='cr', k=10)", formula)
smooth <- function(data, formula, family, weights = NULL) {
  list(data = data, formula = cr(formula), family = family, weights = weights)
}
models <- list(
  smooth("simulated", "amount ~ S(x) + S(z) + offset(log(t))", "tw"),
  smooth("simulated", "amount ~ S(x) + S(z) + s(g, bs='re')", "tw"),
  smooth("simulated", "amount ~ S(x) + S(z)", "tw", "w"),
  smooth("simulated", "amount ~ S(x) + S(z)", "tw(theta=1.3)"),
  smooth("simulated", "amount ~ S(x) + S(z)", "tw(a=1.5, b=1.9)"),
  smooth("simulated", "amount ~ S(x) + S(z)", "tw(link='sqrt')"),
  smooth("simulated", "amount ~ S(x) + S(z)", "Tweedie(p=1.4)"),
  smooth("simulated", "amount ~ x + z", "Tweedie(1.6, power(0))", "w"),
  smooth("concrete", "blast_furnace_slag ~ S(cement) + S(water)", "tw"),
  smooth("concrete", "superplasticizer ~ S(cement) + S(water)", "tw"),
  smooth("concrete", "fly_ash ~ S(cement) + S(water)", "Tweedie(p=1.2)"),
  smooth("auto", "mpg ~ S(weight) + S(year)", "tw"),
  smooth("simulated", "share ~ S(x) + S(z)", "betar"),
  smooth("simulated", "share ~ S(x) + S(z) + s(g, bs='re')", "betar(link='probit')"),
  smooth("simulated", "share ~ S(x) + S(z)", "betar(link='cloglog')", "w"),
  smooth("simulated", "share ~ S(x) + S(z)", "betar(link='cauchit')"),
  smooth("simulated", "share ~ S(x) + S(z)", "betar(theta=5)"),
  smooth("simulated", "edge ~ S(x) + S(z)", "betar(eps=0.001)"),
  smooth("simulated", "edge ~ S(x) + S(z)", "betar"),
  smooth("swiss", "I(Agriculture/100) ~ S(Examination) + S(Fertility)", "betar"),
  smooth("concrete", "I(water/(water + cement)) ~ S(compressive_strength) + S(blast_furnace_slag)", "betar"),
  smooth("simulated", "level ~ S(x) + S(z)", "scat"),
  smooth("simulated", "level ~ S(x) + S(z) + s(g, bs='re')", "scat"),
  smooth("simulated", "level ~ S(x) + S(z)", "scat(link='log')"),
  smooth("simulated", "level ~ S(x) + S(z)", "scat(link='inverse')"),
  smooth("simulated", "level ~ S(x) + S(z)", "scat(theta=c(5, 0.6))"),
  smooth("simulated", "level ~ S(x) + S(z)", "scat(min.df=10)"),
  smooth("auto", "mpg ~ S(weight) + S(year)", "scat"),
  smooth("mcycle", "accel ~ S(times)", "scat"),
  smooth("wage", "wage ~ S(age) + education", "scat"),
  smooth("concrete", "compressive_strength ~ S(cement) + S(water) + S(age)", "scat"),
  smooth("simulated", "count ~ S(x) + S(z)", "nb(link='sqrt')")
)

fits <- lapply(models, function(model) {
  frame <- data[[model$data]]
  frame$prior <- if (is.null(model$weights)) 1 else frame[[model$weights]]
  family <- eval(parse(text = model$family))
  fit <- gam(as.formula(model$formula), family, frame, weights = prior, method = "REML")
  theta <- if (!is.null(fit$family$getTheta)) fit$family$getTheta(TRUE)
  parameters <- switch(substr(model$family, 1, 2),
    tw = list(p = theta, phi = fit$scale), Tw = list(phi = fit$reml.scale),
    nb = list(theta = theta), be = list(phi = theta), sc = list(nu = theta[1], sigma = theta[2]))
  link <- predict(fit, frame[1:min(nrow(frame), 150), ], se.fit = TRUE)
  c(Filter(Negate(is.null), model), list(
    parameters = parameters, link = as.numeric(link$fit), se = as.numeric(link$se.fit),
    edf = sum(fit$edf), loglik = as.numeric(logLik(fit)), deviance = deviance(fit)))
})
file <- gzfile("tests/reference/amounts.json.gz", "w")
writeLines(toJSON(list(data = stored, fits = fits), digits = I(7), auto_unbox = TRUE,
                  dataframe = "columns"), file)
close(file)
