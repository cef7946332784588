# Writes errors.json: robust errors by sandwich, carried through emmeans and car. From the project's root:
#     Rscript tests/reference/make_errors.R

for (name in c("sandwich", "emmeans", "car", "jsonlite")) suppressMessages(library(name, character.only = TRUE))
load_data <- function(name) read.csv(file.path("lecturestats/datasets/data", paste0(name, ".csv")), stringsAsFactors = TRUE)
plain <- function(x) unname(as.matrix(x))

cars <- na.omit(load_data("auto_mpg")[c("mpg", "weight", "origin", "model_year")])
m <- lm(log(mpg) ~ weight + origin, cars)
carried <- function(V, df) {
  means <- emmeans(m, "origin", vcov. = V, df = df)
  ratios <- confint(pairs(means, reverse = TRUE), type = "response")
  at <- summary(ref_grid(m, at = list(weight = 3000), vcov. = V, df = df), infer = TRUE)
  list(se = unname(sqrt(diag(V))), means = plain(as.data.frame(means)[c(2, 3, 5, 6)]),
       geometric = plain(as.data.frame(summary(means, type = "response"))[c(2, 5, 6)]),
       ratios = plain(as.data.frame(ratios)[c(2, 5, 6)]), predicted = plain(at[c("prediction", "lower.CL", "upper.CL")]),
       terms = Anova(m, vcov. = V)$F[1:2])
}
hinged <- lm(mpg ~ weight + pmax(weight - 3000, 0), cars)
region <- confidenceEllipse(m, which.coef = c(2, 3), draw = FALSE, segments = 2000)

write_json(list(
  R = R.version.string,
  HC3 = carried(vcovHC(m, "HC3"), df.residual(m)),
  cluster = carried(vcovCL(m, ~model_year, type = "HC1"), length(unique(cars$model_year)) - 1),
  hinge = list(params = unname(coef(hinged)), above = unname(unlist(deltaMethod(hinged, "b1 + b2", parameterNames = paste0("b", 0:2)))[1:2])),
  region = apply(region, 2, range),
  acf = as.vector(acf(resid(lm(consumption ~ temperature, load_data("ice_cream"))), plot = FALSE)$acf)[-1]
), "tests/reference/errors.json", digits = 12, auto_unbox = TRUE)
