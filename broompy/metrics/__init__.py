"""yardstick's metrics, for any frame.

Every metric is called as `metric(data, truth, estimate)`, with column names or values, and
returns `.metric`, `.estimator` and `.estimate` after any group keys. With values the data may be
left out, and `metric_vec(truth, estimate)` returns a float. Every metric takes `na_rm` and
`case_weights`. Those for classes also take `event` or `event_level`, and many take `estimator`.
"""

from broompy.metrics.areas import (
    average_precision,
    gain_capture,
    pr_auc,
    roc_auc,
    roc_aunp,
    roc_aunu,
)
from broompy.metrics.classification import (
    accuracy,
    bal_accuracy,
    detection_prevalence,
    f_meas,
    fall_out,
    j_index,
    kap,
    markedness,
    mcc,
    miss_rate,
    npv,
    ppv,
    precision,
    recall,
    roc_dist,
    sedi,
    sens,
    sensitivity,
    spec,
    specificity,
)
from broompy.metrics.confusion import ConfusionMatrix, conf_mat
from broompy.metrics.curves import gain_curve, lift_curve, pr_curve, roc_curve
from broompy.metrics.custom import new_class_metric, new_numeric_metric, new_prob_metric
from broompy.metrics.fairness import demographic_parity, equal_opportunity, equalized_odds
from broompy.metrics.losses import brier_class, classification_cost, mn_log_loss, ranked_prob_score
from broompy.metrics.metric import Metric, vector_form
from broompy.metrics.numeric import (
    ccc,
    gini_coef,
    huber_loss,
    huber_loss_pseudo,
    iic,
    mae,
    mape,
    mase,
    mpe,
    msd,
    mse,
    poisson_log_loss,
    rmse,
    rmse_relative,
    rpd,
    rpiq,
    rsq,
    rsq_trad,
    smape,
)
from broompy.metrics.sets import MetricSet, metric_set, metric_tweak, metrics

accuracy_vec = vector_form(accuracy)
average_precision_vec = vector_form(average_precision)
bal_accuracy_vec = vector_form(bal_accuracy)
brier_class_vec = vector_form(brier_class)
ccc_vec = vector_form(ccc)
classification_cost_vec = vector_form(classification_cost)
detection_prevalence_vec = vector_form(detection_prevalence)
f_meas_vec = vector_form(f_meas)
fall_out_vec = vector_form(fall_out)
gain_capture_vec = vector_form(gain_capture)
gini_coef_vec = vector_form(gini_coef)
huber_loss_vec = vector_form(huber_loss)
huber_loss_pseudo_vec = vector_form(huber_loss_pseudo)
iic_vec = vector_form(iic)
j_index_vec = vector_form(j_index)
kap_vec = vector_form(kap)
mae_vec = vector_form(mae)
mape_vec = vector_form(mape)
markedness_vec = vector_form(markedness)
mase_vec = vector_form(mase)
mcc_vec = vector_form(mcc)
miss_rate_vec = vector_form(miss_rate)
mn_log_loss_vec = vector_form(mn_log_loss)
mpe_vec = vector_form(mpe)
msd_vec = vector_form(msd)
mse_vec = vector_form(mse)
npv_vec = vector_form(npv)
poisson_log_loss_vec = vector_form(poisson_log_loss)
ppv_vec = vector_form(ppv)
pr_auc_vec = vector_form(pr_auc)
precision_vec = vector_form(precision)
ranked_prob_score_vec = vector_form(ranked_prob_score)
recall_vec = vector_form(recall)
rmse_vec = vector_form(rmse)
rmse_relative_vec = vector_form(rmse_relative)
roc_auc_vec = vector_form(roc_auc)
roc_aunp_vec = vector_form(roc_aunp)
roc_aunu_vec = vector_form(roc_aunu)
roc_dist_vec = vector_form(roc_dist)
rpd_vec = vector_form(rpd)
rpiq_vec = vector_form(rpiq)
rsq_vec = vector_form(rsq)
rsq_trad_vec = vector_form(rsq_trad)
sedi_vec = vector_form(sedi)
sens_vec = vector_form(sens)
sensitivity_vec = vector_form(sensitivity)
smape_vec = vector_form(smape)
spec_vec = vector_form(spec)
specificity_vec = vector_form(specificity)

__all__ = [
    "ConfusionMatrix",
    "Metric",
    "MetricSet",
    "accuracy",
    "accuracy_vec",
    "average_precision",
    "average_precision_vec",
    "bal_accuracy",
    "bal_accuracy_vec",
    "brier_class",
    "brier_class_vec",
    "ccc",
    "ccc_vec",
    "classification_cost",
    "classification_cost_vec",
    "conf_mat",
    "demographic_parity",
    "detection_prevalence",
    "detection_prevalence_vec",
    "equal_opportunity",
    "equalized_odds",
    "f_meas",
    "f_meas_vec",
    "fall_out",
    "fall_out_vec",
    "gain_capture",
    "gain_capture_vec",
    "gain_curve",
    "gini_coef",
    "gini_coef_vec",
    "huber_loss",
    "huber_loss_pseudo",
    "huber_loss_pseudo_vec",
    "huber_loss_vec",
    "iic",
    "iic_vec",
    "j_index",
    "j_index_vec",
    "kap",
    "kap_vec",
    "lift_curve",
    "mae",
    "mae_vec",
    "mape",
    "mape_vec",
    "markedness",
    "markedness_vec",
    "mase",
    "mase_vec",
    "mcc",
    "mcc_vec",
    "metric_set",
    "metric_tweak",
    "metrics",
    "miss_rate",
    "miss_rate_vec",
    "mn_log_loss",
    "mn_log_loss_vec",
    "mpe",
    "mpe_vec",
    "msd",
    "msd_vec",
    "mse",
    "mse_vec",
    "new_class_metric",
    "new_numeric_metric",
    "new_prob_metric",
    "npv",
    "npv_vec",
    "poisson_log_loss",
    "poisson_log_loss_vec",
    "ppv",
    "ppv_vec",
    "pr_auc",
    "pr_auc_vec",
    "pr_curve",
    "precision",
    "precision_vec",
    "ranked_prob_score",
    "ranked_prob_score_vec",
    "recall",
    "recall_vec",
    "rmse",
    "rmse_relative",
    "rmse_relative_vec",
    "rmse_vec",
    "roc_auc",
    "roc_auc_vec",
    "roc_aunp",
    "roc_aunp_vec",
    "roc_aunu",
    "roc_aunu_vec",
    "roc_curve",
    "roc_dist",
    "roc_dist_vec",
    "rpd",
    "rpd_vec",
    "rpiq",
    "rpiq_vec",
    "rsq",
    "rsq_trad",
    "rsq_trad_vec",
    "rsq_vec",
    "sedi",
    "sedi_vec",
    "sens",
    "sens_vec",
    "sensitivity",
    "sensitivity_vec",
    "smape",
    "smape_vec",
    "spec",
    "spec_vec",
    "specificity",
    "specificity_vec",
]
