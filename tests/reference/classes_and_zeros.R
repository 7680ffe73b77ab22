# Writes classes_and_zeros.json.gz: mgcv's ocat, ziP and multinom, and MASS's polr.
# Run from the root: Rscript tests/reference/classes_and_zeros.R
# Real data, all from MASS: housing (Madsen 1976), birthwt (Hosmer and Lemeshow 1989), and quine
# (Quine, quoted by Aitkin 1978).
suppressMessages({library(jsonlite); library(mgcv); library(MASS); library(sandwich)})
set.seed(3)
n <- 400
d <- data.frame(round(matrix(runif(4 * n), n, dimnames = list(NULL, paste0("x", 0:3))), 4))
f <- with(d, 2 * sin(pi * x0) + exp(2 * x1) + 0.2 * x2^11 * (10 * (1 - x2))^6 + 1e4 * x2^3 * (1 - x2)^10)
d$g <- factor(sample(sprintf("g%02d", 1:25), n, replace = TRUE))
d$w <- sample(1:3, n, replace = TRUE)
d$rank <- findInterval(f - mean(f) + rlogis(n), c(-1, 0, 5)) + 1
d$grade <- findInterval(2 * sin(3 * d$x0) + rnorm(25)[d$g] + rlogis(n), c(-1, 0.5, 2, 3)) + 1
rate <- exp(f / 4 - 1)
present <- runif(n) < 1 - exp(-exp(-2 + exp(0.3) * log(rate)))
d$count <- present * qpois(runif(n, dpois(0, rate), 1), rate)
odds <- exp(cbind(0, 2 * sin(2 * pi * d$x0), 3 * d$x1^2 - 1))
d$class <- apply(odds, 1, function(each) sample(0:2, 1, prob = each))
births <- with(birthwt, data.frame(age, lwt, smoke, race = race - 1, visits = ftv,
                                   size = findInterval(bwt, c(2500, 3000, 3500)) + 1))
homes <- transform(housing, Sat = as.integer(Sat))
data <- list(simulated = d, births = births, homes = homes, quine = quine)

smooths <- 's(x0, bs="cr", k=10) + s(x1, bs="cr", k=10) + s(x2, bs="cr", k=10) + s(x3, bs="cr", k=10)'
models <- list(
  list("simulated", paste("rank ~", smooths), "ocat(R=4)"),
  list("simulated", paste("rank ~", smooths), "ocat(theta=c(1, 5))"),
  list("simulated", 'grade ~ s(x0, k=10) + s(g, bs="re") + offset(x1)', "ocat(R=5)"),
  list("births", "size ~ s(age, k=10) + s(lwt, k=10) + smoke + factor(race)", "ocat(R=4)"),
  list("simulated", paste("count ~", smooths), "ziP()"),
  list("simulated", paste("count ~", smooths), "ziP(b=0.3)"),
  list("simulated", paste("count ~", smooths), "ziP(theta=c(-2, 0.3))"),
  list("quine", "Days ~ Eth + Sex + Age + Lrn", "ziP()"),
  list("births", "visits ~ s(age, k=10) + lwt", "ziP()"),
  list("simulated", "list(class ~ s(x0, k=10), ~ s(x1, k=10) + x2)", "multinom(K=2)"),
  list("births", "list(race ~ s(lwt, k=10) + smoke, ~ s(age, k=10) + smoke)", "multinom(K=2)"))
shown <- 1:60
gams <- lapply(models, function(each) {
  fit <- gam(eval(str2lang(each[[2]])), eval(str2lang(each[[3]])), data[[each[[1]]]], method = "REML")
  link <- predict(fit, data[[each[[1]]]][shown, ], se.fit = TRUE)
  list(data = each[[1]], formula = each[[2]], family = each[[3]],
       link = unname(link$fit), se = unname(link$se.fit),
       response = unname(predict(fit, data[[each[[1]]]][shown, ], type = "response")),
       parameters = if (!is.null(fit$family$getTheta)) fit$family$getTheta(TRUE) else numeric())
})

tight <- list(reltol = 1e-15)
fit <- polr(ordered(Sat) ~ Infl + Type + Cont, homes, Freq, Hess = TRUE, control = tight)
plain <- polr(ordered(grade) ~ x0 + x1, d, Hess = TRUE, control = tight)
proportional <- list(
  coef = as.list(coef(fit)), zeta = unname(fit$zeta), vcov = unname(vcov(fit)), aic = AIC(fit),
  null_deviance = deviance(update(fit, . ~ 1)), fitted = unname(fitted(fit)),
  drops = drop1(fit, test = "Chisq")$LRT[-1],
  clustered = unname(sqrt(diag(vcovCL(plain, cluster = d$g)))))

out <- gzfile("tests/reference/classes_and_zeros.json.gz", "w")
writeLines(toJSON(list(data = data, gams = gams, polr = proportional), dataframe = "columns",
                  digits = I(8), auto_unbox = TRUE), out)
close(out)
