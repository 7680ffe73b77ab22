# The paths of step(), and pROC's AUC with DeLong's variance. Run from the repository's root.
library(survival)
read <- function(name) {
  read.csv(sprintf("nlreg/datasets/%s.csv.gz", name), stringsAsFactors = TRUE, na.strings = "")
}
sets <- sapply(c("auto", "wage", "credit", "rossi"), read, simplify = FALSE)
sets$credit <- sets$credit[1:900, ]
sets$wage <- sets$wage[1:800, ]

case <- function(data, formula, family = "", weights = "", keep = "1") {
  list(data = data, formula = formula, family = family, weights = weights, keep = keep)
}
cases <- list(
  numbers = case("auto", "mpg ~ cylinders + displacement + horsepower + weight + acceleration + year + origin"),
  interactions = case("auto", "mpg ~ (horsepower + weight + year + factor(origin))^3"),
  factors = case("wage", "wage ~ poly(age, 3) * jobclass + education * health + maritl + race + year"),
  weighted = case("auto", "mpg ~ (weight + year + acceleration)^2 + offset(cylinders)", weights = "horsepower"),
  kept = case("auto", "mpg ~ (weight + year + acceleration)^2 + cylinders", keep = "cylinders + acceleration"),
  aliased = case("auto", "mpg ~ weight + year + I(2 * weight + year) + acceleration + horsepower"),
  nested = case("wage", "wage ~ jobclass / age + health / year + race"),
  no_margins = case("wage", "wage ~ age:health + age:jobclass + education + race"),
  no_intercept = case("wage", "wage ~ 0 + health + jobclass + race + age + year", keep = "0 + health"),
  binomial = case("credit", "Status ~ Seniority + Home + Time + Age + Marital + Records * Job + Income + Debt + Amount", "binomial"),
  poisson = case("rossi", "prio ~ (age + wexp + mar + race)^2 + offset(log(week))", "poisson"),
  gamma = case("auto", "mpg ~ (horsepower + weight + year)^2 + acceleration + factor(origin)", "Gamma"),
  cox = case("rossi", "Surv(week, arrest) ~ fin * age + race + wexp + mar + paro + prio", "cox.ph")
)

path <- function(spec, direction, criterion, from_null) {
  upper <- as.formula(spec$formula)
  d <- sets[[spec$data]]
  environment(upper) <- environment() # where step() looks for d and w
  d <- d[complete.cases(d[all.vars(upper)]), ]
  w <- if (spec$weights == "") NULL else d[[spec$weights]]
  offsets <- as.character(attr(terms(upper), "variables"))[-1][attr(terms(upper), "offset")]
  lower <- update(upper, paste(". ~", paste(c(spec$keep, offsets), collapse = " + ")))
  first <- if (from_null) lower else upper
  fit <- switch(paste0("_", spec$family),
    `_` = eval(bquote(lm(.(first), d, weights = w))),
    `_cox.ph` = eval(bquote(coxph(.(first), d, ties = "breslow"))),
    eval(bquote(glm(.(first), .(spec$family), d)))
  )
  k <- if (criterion == "AIC") 2 else log(nobs(fit))
  found <- step(fit, list(lower = lower, upper = upper), direction = direction, k = k, trace = 0)
  list(
    direction = direction, criterion = criterion, from_null = from_null,
    steps = I(as.character(found$anova$Step)[-1]), criteria = I(found$anova$AIC), last = AIC(found, k = k)
  )
}
paths <- lapply(cases, function(spec) {
  runs <- list()
  for (criterion in c("AIC", "BIC")) {
    runs <- c(runs, list(
      path(spec, "forward", criterion, TRUE), path(spec, "backward", criterion, FALSE),
      path(spec, "both", criterion, FALSE), path(spec, "both", criterion, TRUE)
    ))
  }
  c(spec, list(runs = runs))
})

credit <- read("credit")
train <- credit[1:3000, ]
test <- credit[-(1:3000), ]
curves <- lapply(c(Status ~ Seniority + Records + Amount, Status ~ Records + Time), function(f) {
  pROC::roc(test$Status, predict(glm(f, binomial, train), test), quiet = TRUE)
})
delong <- list(
  auc = sapply(curves, pROC::auc), variance = sapply(curves, pROC::var),
  z = unname(pROC::roc.test(curves[[1]], curves[[2]])$statistic)
)
file <- gzfile("tests/reference/stepwise.json.gz", "w")
writeLines(jsonlite::toJSON(list(paths = paths, delong = delong), digits = NA, auto_unbox = TRUE), file)
close(file)
