# Usage: Rscript bench/peers/r_answers.R > data/r_answers.json
# R's own answers on the data sets that the tests of mixed models and likelihoods read.
suppressMessages({
  for (p in c("lme4", "MASS", "nnet", "survival", "pscl", "glmmTMB", "ordinal", "mgcv", "splines"))
    library(p, character.only = TRUE)
})
read <- function(name) read.csv(file.path("data", paste0(name, ".csv")), stringsAsFactors = TRUE)
answers <- list()
# The estimates are under the names that cuelbo prints.
add <- function(data, call, package, fit, values, errors = NULL) {
  own <- list(data = data, call = call, package = paste(package, packageDescription(package)$Version),
              r_call = paste(deparse(fit, width.cutoff = 500), collapse = ""), estimates = as.list(values))
  own$errors <- if (!is.null(errors)) as.list(setNames(errors, names(values)[seq_along(errors)]))
  answers[[length(answers) + 1]] <<- own
}
errors <- function(fit) sqrt(diag(as.matrix(vcov(fit))))
scales <- function(fit) {
  v <- as.data.frame(VarCorr(fit))
  plain <- function(name) sub("(Intercept)", "Intercept", name, fixed = TRUE)
  setNames(v$sdcor, ifelse(v$grp == "Residual", "sigma", ifelse(is.na(v$var2),
    sprintf("sd(%s | %s)", plain(v$var1), v$grp), sprintf("cor(%s, %s | %s)", plain(v$var1), v$var2, v$grp))))
}

sleepstudy <- read("sleepstudy")
f <- lmer(Reaction ~ Days + (Days | Subject), sleepstudy)
add("sleepstudy", "gaussian(Reaction ~ Days + (Days | Subject))", "lme4", f@call, c(fixef(f), scales(f)), errors(f))
answers[[1]]$effects <- as.vector(t(ranef(f)$Subject))
cbpp <- read("cbpp")
f <- glmer(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd), cbpp, binomial)
add("cbpp", "logistic(cbind(incidence, size - incidence) ~ factor(period) + (1 | herd))", "lme4", f@call,
    c(fixef(f), tau = unname(scales(f))), errors(f))
verbagg <- read("verbagg")
f <- glmer(r2 ~ scale(Anger) + Gender + btype + situ + (1 | id) + (1 | item), verbagg, binomial)
add("verbagg", "logistic(r2 ~ scale(Anger) + Gender + btype + situ + (1 | id) + (1 | item))", "lme4", f@call,
    c(fixef(f), scales(f)), errors(f))

housing <- read("housing")
housing$Sat <- ordered(housing$Sat, c("Low", "Medium", "High"))
f <- polr(Sat ~ Infl + Type + Cont, housing, weights = Freq, Hess = TRUE)
add("housing", "ordinal(Sat ~ Infl + Type + Cont, weights=Freq, levels=c(Low, Medium, High))", "MASS", f$call,
    c(coef(f), f$zeta), errors(f))
f <- nnet::multinom(Sat ~ Infl + Type + Cont, housing, weights = Freq, trace = FALSE)
add("housing", "multinomial(Sat ~ Infl + Type + Cont, weights=Freq, ref=Low)", "nnet", f$call,
    setNames(as.vector(t(coef(f))), rownames(vcov(f))), errors(f))
wine <- read("wine")
f <- clmm(factor(rating) ~ temp + contact + (1 | judge), data = wine, nAGQ = 10)
add("wine", "ordinal(rating ~ temp + contact + (1 | judge), prior_scale=10)", "ordinal", f$call, f$coefficients[1:6])

lung <- read("lung")
for (dist in c("weibull", "lognormal", "gaussian")) {
  f <- eval(bquote(survreg(Surv(time, 1 - alive) ~ age + sex, lung, dist = .(dist))))
  add("lung", paste0(dist, "(time ~ age + sex, censored=alive)"), "survival", f$call,
      c(coef(f), if (dist == "weibull") c(shape = 1 / f$scale) else c(sigma = f$scale)), errors(f)[1:3])
}
biochemists <- read("biochemists")
for (dist in c("poisson", "negbin")) {
  f <- eval(bquote(zeroinfl(art ~ fem + mar + kid5 + ment | 1, biochemists, dist = .(dist))))
  add("biochemists", paste0(dist, "(art ~ fem + mar + kid5 + ment, zero_inflated=true)"), "pscl", f$call,
      c(f$coefficients$count, if (dist == "poisson") c(zi = plogis(unname(f$coefficients$zero))) else c(phi = f$theta)),
      errors(f)[1:5])
}
pima <- read("pima")
f <- glmmTMB(I(bmi / 100) ~ skin + age, pima, beta_family())
add("pima", "beta(bmi / 100 ~ skin + age)", "glmmTMB", f$call, c(fixef(f)$cond, phi = sigma(f)), sqrt(diag(vcov(f)$cond)))
for (terms in c("poly(age, 2) + scale(bp)", "ns(age, 4)", "bs(age, 5)", "relevel(type, \"Yes\")")) {
  f <- eval(bquote(lm(.(as.formula(paste("glu ~", terms))), pima)))
  add("pima", paste0("gaussian(glu ~ ", terms, ")"), "stats", f$call, coef(f), errors(f))
}
mcycle <- read("mcycle")
f <- gam(accel ~ s(times, k = 20, bs = "cr"), data = mcycle, method = "REML")
add("mcycle", "gaussian(accel ~ s(times))", "mgcv", f$call, c(sigma = sqrt(f$sig2)))
answers[[length(answers)]]$fitted <- as.vector(fitted(f))
cat(jsonlite::toJSON(answers, auto_unbox = TRUE, digits = I(5), pretty = TRUE), "\n")
