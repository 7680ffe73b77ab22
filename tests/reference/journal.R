# Rscript tests/reference/journal.R, from the project's root, writes journal.json.
library(splines)
library(survival)
read <- function(name) {
  read.csv(sprintf("nlreg/datasets/%s.csv.gz", name), stringsAsFactors = TRUE, na.strings = c("", "NA"))
}
credit <- na.omit(read("credit"))
rossi <- read("rossi")
wage <- read("wage")

# Estimates and limits of contrasts of the coefficients, a row each.
limits <- function(model, contrasts, times = qnorm(0.975)) {
  estimate <- drop(contrasts %*% coef(model))
  half <- times * sqrt(diag(contrasts %*% vcov(model) %*% t(contrasts)))
  unname(cbind(estimate, estimate - half, estimate + half))
}
# The first row's values, with one variable moved from the first of `values` to each of the others.
moved <- function(model, data, name, values) {
  rows <- data[rep(1, length(values)), ]
  rows[[name]] <- values
  x <- model.matrix(delete.response(terms(model)), rows)
  sweep(x[-1, , drop = FALSE], 2, x[1, ])
}

model <- glm(Status ~ Job + Time + ns(Age, 3) + Records, binomial, credit, epsilon = 1e-12)
logistic <- list(
  job = exp(cbind(coef(model), confint.default(model))[2:4, ]),
  time_per_12 = exp(limits(model, moved(model, credit, "Time", c(0, 12)))),
  age = exp(limits(model, moved(model, credit, "Age", c(35, 25, 55)))),
  p_values = drop1(model, test = "LRT")[["Pr(>Chi)"]][-1],
  n = as.vector(table(credit$Job)),
  events = as.vector(table(credit$Job[credit$Status == "good"]))
)

wage$education <- as.ordered(wage$education)
model <- lm(wage ~ education + year + I(year^2) + age * jobclass, wage)
times <- qt(0.95, df.residual(model))
linear <- list(
  education = limits(model, moved(model, wage, "education", sort(unique(wage$education))), times),
  interaction = confint(model, level = 0.9)[length(coef(model)), ],
  p_education = drop1(model, test = "F")["education", "Pr(>F)"],
  p_year = anova(update(model, . ~ . - year - I(year^2)), model)[["Pr(>F)"]][2]
)

model <- coxph(Surv(week, arrest) ~ age + prio, rossi, ties = "breslow")
cox <- list(
  ratios = exp(cbind(coef(model), confint(model))),
  p_values = drop1(model, test = "Chisq")[["Pr(>Chi)"]][-1]
)

answers <- list(logistic = logistic, linear = linear, cox = cox)
writeLines(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(12)), "tests/reference/journal.json")
