# Runs the job that harness.RPeer left in the working folder. Writes the seconds, then the answer.
need <- function(package) {
  if (!suppressMessages(require(package, character.only = TRUE, quietly = TRUE))) {
    cat(package)
    quit(status = 3)
  }
}

read_frame <- function(path, levels) {
  values <- matrix(readBin(path, "double", file.size(path) / 8), ncol = length(levels))
  frame <- setNames(as.data.frame(values), names(levels))
  for (name in names(Filter(length, levels))) {
    frame[[name]] <- factor(frame[[name]] + 1, seq_along(levels[[name]]), levels[[name]])
  }
  frame
}

local({
  need("jsonlite")
  job <- fromJSON("job.json", simplifyDataFrame = FALSE, simplifyMatrix = FALSE)
  for (package in job$packages) need(package)
  for (name in names(job$frames)) assign(name, read_frame(name, job$frames[[name]]), globalenv())
  eval(parse(text = job$setup), globalenv())

  run <- parse(text = job$run)
  times <- c()
  while (length(times) < 2 || (sum(times[-1]) < job$budget && length(times) < 2000)) {
    start <- Sys.time()
    fit <<- eval(run, globalenv())
    times <- c(times, as.numeric(Sys.time() - start, units = "secs"))
    if (times[1] > job$long) break
  }
  writeBin(c(min(times), as.numeric(eval(parse(text = job$answer), globalenv()))), "result")
})
