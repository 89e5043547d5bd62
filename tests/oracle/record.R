# Evaluates the calls that record.py sends, and writes each resulting table as JSON.
suppressMessages({
  library(broom)
  library(dplyr)
  library(splines)
  library(yardstick)
})
paths <- commandArgs(trailingOnly = TRUE)
request <- jsonlite::fromJSON(paths[1])

decode <- function(column) {
  values <- as.character(column$values)
  if (is.null(column$levels)) {
    return(as.vector(values, column$type))
  }
  factor(values, column$levels, ordered = column$ordered)
}

encode <- function(values) {
  values <- unname(values)
  if (!is.numeric(values) && !is.logical(values)) {
    return(list(text = I(as.character(values))))
  }
  cells <- lapply(as.numeric(values), function(v) if (is.infinite(v)) as.character(v) else v)
  list(number = lapply(cells, function(v) if (is.na(v)) NA else v))
}

answer <- function(call) {
  table <- as.data.frame(suppressMessages(suppressWarnings(eval(parse(text = call), globalenv()))))
  lapply(table[names(table) != ".rownames"], encode)
}

for (name in names(request$frames)) {
  assign(name, data.frame(lapply(request$frames[[name]], decode), check.names = FALSE))
}
invisible(eval(parse(text = request$setup)))
tables <- lapply(request$calls, function(call) {
  tryCatch(answer(call), error = function(e) list(error = conditionMessage(e)))
})
versions <- sprintf(
  "R %s, broom %s, yardstick %s", getRversion(), packageVersion("broom"), packageVersion("yardstick")
)
jsonlite::write_json(
  list(versions = versions, tables = tables), paths[2],
  auto_unbox = TRUE, digits = I(15), na = "null"
)
