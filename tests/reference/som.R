# Writes som.json: kohonen's errors, as means over ten seeds. Run from the project's root.
suppressMessages({library(kohonen); library(jsonlite)})
read <- function(name) read.csv(sprintf("nlreg/datasets/%s.csv.gz", name))

# Every third row is held out. An empty unit predicts its code.
case <- function(name, formula, side) {
  data <- as.matrix(model.frame(as.formula(formula), read(name)))
  held <- seq(1, nrow(data), by = 3)
  x <- scale(data[-held, -1, drop = FALSE])
  new <- scale(data[held, -1, drop = FALSE], attr(x, "scaled:center"), attr(x, "scaled:scale"))
  grid <- somgrid(side, side, "hexagonal")
  errors <- rowMeans(sapply(1:10, function(seed) {
    set.seed(seed)
    fused <- xyf(x, data[-held, 1, drop = FALSE], grid)
    answer <- predict(fused, list(new), whatmap = 1)
    means <- answer$predictions[[2]]
    predicted <- ifelse(is.na(means), getCodes(fused)[[2]][answer$unit.classif], means)
    c(mean(som(x, grid)$distances), sqrt(mean((predicted - data[held, 1])^2)))
  }))
  list(data = name, formula = formula, side = side, quantization = errors[1], rmse = errors[2])
}

formulas <- c(auto = "mpg ~ weight + horsepower + year + acceleration", mcycle = "accel ~ times",
              concrete = "compressive_strength ~ .", wage = "wage ~ age + year")
cases <- list()
for (name in names(formulas)) for (side in c(4, 6, 8)) {
  cases <- c(cases, list(case(name, formulas[[name]], side)))
}
writeLines(toJSON(cases, digits = 6, auto_unbox = TRUE), "tests/reference/som.json")
