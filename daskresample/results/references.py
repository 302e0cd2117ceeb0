"""The works that methods paragraphs cite."""

from __future__ import annotations

_JASA, _ANNALS = "Journal of the American Statistical Association", "Annals of Statistics"
_SERIES_B, _MEDICINE = "Journal of the Royal Statistical Society, Series B", "Statistics in Medicine"
_BUSINESS = "Journal of Business & Economic Statistics"

# By citation, in the order of the list.
REFERENCES = {
    "Airola et al. 2011": "Airola A, Pahikkala T, Waegeman W, De Baets B, Salakoski T (2011). An experimental "
    "comparison of cross-validation techniques for estimating the area under the ROC curve. Computational Statistics "
    "& Data Analysis 55(4), 1828-1844.",
    "Barber et al. 2021": "Barber RF, Candès EJ, Ramdas A, Tibshirani RJ (2021). Predictive inference with the "
    f"jackknife+. {_ANNALS} 49(1), 486-507.",
    "Bates et al. 2024": "Bates S, Hastie T, Tibshirani R (2024). Cross-validation: what does it estimate and how "
    f"well does it do it? {_JASA} 119(546), 1434-1445.",
    "Bayle et al. 2020": "Bayle P, Bayle A, Janson L, Mackey L (2020). Cross-validation confidence intervals for test "
    "error. Advances in Neural Information Processing Systems 33, 16339-16350.",
    "Benjamini and Hochberg 1995": "Benjamini Y, Hochberg Y (1995). Controlling the false discovery rate: a practical "
    f"and powerful approach to multiple testing. {_SERIES_B} 57(1), 289-300.",
    "Bickel et al. 1997": "Bickel PJ, Götze F, van Zwet WR (1997). Resampling fewer than n observations: gains, "
    "losses, and remedies for losses. Statistica Sinica 7(1), 1-31.",
    "Breiman 2001": "Breiman L (2001). Random forests. Machine Learning 45(1), 5-32.",
    "Breiman et al. 1984": "Breiman L, Friedman JH, Olshen RA, Stone CJ (1984). Classification and Regression Trees. "
    "Wadsworth.",
    "Cameron et al. 2008": "Cameron AC, Gelbach JB, Miller DL (2008). Bootstrap-based improvements for inference with "
    "clustered errors. Review of Economics and Statistics 90(3), 414-427.",
    "Davison and Hinkley 1997": "Davison AC, Hinkley DV (1997). Bootstrap Methods and their Application. Cambridge "
    "University Press.",
    "DiCiccio and Efron 1992": "DiCiccio T, Efron B (1992). More accurate confidence intervals in exponential "
    "families. Biometrika 79(2), 231-245.",
    "Diebold and Mariano 1995": f"Diebold FX, Mariano RS (1995). Comparing predictive accuracy. {_BUSINESS} 13(3), "
    "253-263.",
    "Efron 1979": f"Efron B (1979). Bootstrap methods: another look at the jackknife. {_ANNALS} 7(1), 1-26.",
    "Efron 1983": "Efron B (1983). Estimating the error rate of a prediction rule: improvement on cross-validation. "
    f"{_JASA} 78(382), 316-331.",
    "Efron 1987": f"Efron B (1987). Better bootstrap confidence intervals. {_JASA} 82(397), 171-185.",
    "Efron and Tibshirani 1997": "Efron B, Tibshirani R (1997). Improvements on cross-validation: the .632+ bootstrap "
    f"method. {_JASA} 92(438), 548-560.",
    "Graf et al. 1999": "Graf E, Schmoor C, Sauerbrei W, Schumacher M (1999). Assessment and comparison of prognostic "
    f"classification schemes for survival data. {_MEDICINE} 18(17-18), 2529-2545.",
    "Hall 1992": "Hall P (1992). The Bootstrap and Edgeworth Expansion. Springer.",
    "Harrell et al. 1996": "Harrell FE, Lee KL, Mark DB (1996). Multivariable prognostic models: issues in developing "
    f"models, evaluating assumptions and adequacy, and measuring and reducing errors. {_MEDICINE} 15(4), 361-387.",
    "Hesterberg 2015": "Hesterberg TC (2015). What teachers should know about the bootstrap: resampling in the "
    "undergraduate statistics curriculum. The American Statistician 69(4), 371-386.",
    "Holm 1979": "Holm S (1979). A simple sequentially rejective multiple test procedure. Scandinavian Journal of "
    "Statistics 6(2), 65-70.",
    "Kuhn 2014": "Kuhn M (2014). Futility analysis in the cross-validation of machine learning models. "
    "arXiv:1405.6974.",
    "Künsch 1989": "Künsch HR (1989). The jackknife and the bootstrap for general stationary observations. "
    f"{_ANNALS} 17(3), 1217-1241.",
    "Lazarus et al. 2018": "Lazarus E, Lewis DJ, Stock JH, Watson MW (2018). HAR inference: recommendations for "
    f"practice. {_BUSINESS} 36(4), 541-559.",
    "Nadeau and Bengio 2003": "Nadeau C, Bengio Y (2003). Inference for the generalization error. Machine Learning "
    "52(3), 239-281.",
    "Newcombe 2006": "Newcombe RG (2006). Confidence intervals for an effect size measure based on the Mann-Whitney "
    f"statistic. Part 2: asymptotic methods and evaluation. {_MEDICINE} 25(4), 559-573.",
    "Noma et al. 2021": "Noma H, Shinozaki T, Iba K, Teramukai S, Furukawa TA (2021). Confidence intervals of "
    "prediction accuracy measures for multivariable prediction models based on the bootstrap-based optimism "
    f"correction methods. {_MEDICINE} 40(26), 5691-5701.",
    "Ojala and Garriga 2010": "Ojala M, Garriga GC (2010). Permutation tests for studying classifier performance. "
    "Journal of Machine Learning Research 11, 1833-1863.",
    "Owen and Eckles 2012": "Owen AB, Eckles D (2012). Bootstrapping data arrays of arbitrary order. Annals of "
    "Applied Statistics 6(3), 895-927.",
    "Phipson and Smyth 2010": "Phipson B, Smyth GK (2010). Permutation p-values should never be zero: calculating "
    "exact p-values when permutations are randomly drawn. Statistical Applications in Genetics and Molecular Biology "
    "9(1), Article 39.",
    "Politis and Romano 1994": f"Politis DN, Romano JP (1994). The stationary bootstrap. {_JASA} 89(428), 1303-1313.",
    "Stone 1974": "Stone M (1974). Cross-validatory choice and assessment of statistical predictions. "
    f"{_SERIES_B} 36(2), 111-147.",
    "Tango 1998": "Tango T (1998). Equivalence test and confidence interval for the difference in proportions for the "
    f"paired-sample design. {_MEDICINE} 17(8), 891-908.",
    "Tashman 2000": "Tashman LJ (2000). Out-of-sample tests of forecasting accuracy: an analysis and review. "
    "International Journal of Forecasting 16(4), 437-450.",
    "Tsamardinos et al. 2018": "Tsamardinos I, Greasidou E, Borboudakis G (2018). Bootstrapping the out-of-sample "
    "predictions for efficient and accurate cross-validation. Machine Learning 107(12), 1895-1922.",
    "Tukey 1958": "Tukey JW (1958). Bias and confidence in not-quite large samples (abstract). Annals of Mathematical "
    "Statistics 29(2), 614.",
    "Uno et al. 2007": "Uno H, Cai T, Tian L, Wei LJ (2007). Evaluating prediction rules for t-year survivors with "
    f"censored regression models. {_JASA} 102(478), 527-537.",
    "Varma and Simon 2006": "Varma S, Simon R (2006). Bias in error estimation when using cross-validation for model "
    "selection. BMC Bioinformatics 7, 91.",
    "Westfall and Young 1993": "Westfall PH, Young SS (1993). Resampling-Based Multiple Testing: Examples and Methods "
    "for p-Value Adjustment. Wiley.",
    "Wilson 1927": "Wilson EB (1927). Probable inference, the law of succession, and statistical inference. "
    f"{_JASA} 22(158), 209-212.",
    "Woodruff 1952": "Woodruff RS (1952). Confidence intervals for medians and other position measures. "
    f"{_JASA} 47(260), 635-646.",
    "Wu 1986": "Wu CFJ (1986). Jackknife, bootstrap and other resampling methods in regression analysis. "
    f"{_ANNALS} 14(4), 1261-1295.",
}


def cited_in(text: str) -> list[str]:
    """The references of a text that cites as in ``(Efron 1979)`` or ``Efron (1979)``."""
    plain = text.replace("(", "")
    return [reference for citation, reference in REFERENCES.items() if citation in plain]
