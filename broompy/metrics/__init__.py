"""yardstick's metrics, for any frame.

Every metric is called as `metric(data, truth, estimate)`, with column names or values, and
returns `.metric`, `.estimator` and `.estimate` after any group keys. With values the data may be
left out, and `metric_vec(truth, estimate)` returns a float. Every metric takes `na_rm` and
`case_weights`. Those for classes also take `event` or `event_level`, and many take `estimator`.
"""

from typing import TYPE_CHECKING

from broompy.metrics.areas import average_precision as average_precision
from broompy.metrics.areas import gain_capture as gain_capture
from broompy.metrics.areas import pr_auc as pr_auc
from broompy.metrics.areas import roc_auc as roc_auc
from broompy.metrics.areas import roc_aunp as roc_aunp
from broompy.metrics.areas import roc_aunu as roc_aunu
from broompy.metrics.classification import accuracy as accuracy
from broompy.metrics.classification import bal_accuracy as bal_accuracy
from broompy.metrics.classification import detection_prevalence as detection_prevalence
from broompy.metrics.classification import f_meas as f_meas
from broompy.metrics.classification import fall_out as fall_out
from broompy.metrics.classification import j_index as j_index
from broompy.metrics.classification import kap as kap
from broompy.metrics.classification import markedness as markedness
from broompy.metrics.classification import mcc as mcc
from broompy.metrics.classification import miss_rate as miss_rate
from broompy.metrics.classification import npv as npv
from broompy.metrics.classification import ppv as ppv
from broompy.metrics.classification import precision as precision
from broompy.metrics.classification import recall as recall
from broompy.metrics.classification import roc_dist as roc_dist
from broompy.metrics.classification import sedi as sedi
from broompy.metrics.classification import sens as sens
from broompy.metrics.classification import sensitivity as sensitivity
from broompy.metrics.classification import spec as spec
from broompy.metrics.classification import specificity as specificity
from broompy.metrics.confusion import ConfusionMatrix as ConfusionMatrix
from broompy.metrics.confusion import conf_mat as conf_mat
from broompy.metrics.curves import gain_curve as gain_curve
from broompy.metrics.curves import lift_curve as lift_curve
from broompy.metrics.curves import pr_curve as pr_curve
from broompy.metrics.curves import roc_curve as roc_curve
from broompy.metrics.custom import new_class_metric as new_class_metric
from broompy.metrics.custom import new_numeric_metric as new_numeric_metric
from broompy.metrics.custom import new_prob_metric as new_prob_metric
from broompy.metrics.engine.metric import Metric as Metric
from broompy.metrics.engine.signatures import ClassMetric as ClassMetric
from broompy.metrics.engine.signatures import NumericMetric as NumericMetric
from broompy.metrics.fairness import demographic_parity as demographic_parity
from broompy.metrics.fairness import equal_opportunity as equal_opportunity
from broompy.metrics.fairness import equalized_odds as equalized_odds
from broompy.metrics.losses import brier_class as brier_class
from broompy.metrics.losses import classification_cost as classification_cost
from broompy.metrics.losses import mn_log_loss as mn_log_loss
from broompy.metrics.losses import ranked_prob_score as ranked_prob_score
from broompy.metrics.numeric import ccc as ccc
from broompy.metrics.numeric import gini_coef as gini_coef
from broompy.metrics.numeric import huber_loss as huber_loss
from broompy.metrics.numeric import huber_loss_pseudo as huber_loss_pseudo
from broompy.metrics.numeric import iic as iic
from broompy.metrics.numeric import mae as mae
from broompy.metrics.numeric import mape as mape
from broompy.metrics.numeric import mase as mase
from broompy.metrics.numeric import mpe as mpe
from broompy.metrics.numeric import msd as msd
from broompy.metrics.numeric import mse as mse
from broompy.metrics.numeric import poisson_log_loss as poisson_log_loss
from broompy.metrics.numeric import rmse as rmse
from broompy.metrics.numeric import rmse_relative as rmse_relative
from broompy.metrics.numeric import rpd as rpd
from broompy.metrics.numeric import rpiq as rpiq
from broompy.metrics.numeric import rsq as rsq
from broompy.metrics.numeric import rsq_trad as rsq_trad
from broompy.metrics.numeric import smape as smape
from broompy.metrics.sets import MetricSet as MetricSet
from broompy.metrics.sets import metric_set as metric_set
from broompy.metrics.sets import metric_tweak as metric_tweak
from broompy.metrics.sets import metrics as metrics

accuracy_vec = accuracy._vec
average_precision_vec = average_precision._vec
bal_accuracy_vec = bal_accuracy._vec
brier_class_vec = brier_class._vec
ccc_vec = ccc._vec
classification_cost_vec = classification_cost._vec
detection_prevalence_vec = detection_prevalence._vec
f_meas_vec = f_meas._vec
fall_out_vec = fall_out._vec
gain_capture_vec = gain_capture._vec
gini_coef_vec = gini_coef._vec
huber_loss_vec = huber_loss._vec
huber_loss_pseudo_vec = huber_loss_pseudo._vec
iic_vec = iic._vec
j_index_vec = j_index._vec
kap_vec = kap._vec
mae_vec = mae._vec
mape_vec = mape._vec
markedness_vec = markedness._vec
mase_vec = mase._vec
mcc_vec = mcc._vec
miss_rate_vec = miss_rate._vec
mn_log_loss_vec = mn_log_loss._vec
mpe_vec = mpe._vec
msd_vec = msd._vec
mse_vec = mse._vec
npv_vec = npv._vec
poisson_log_loss_vec = poisson_log_loss._vec
ppv_vec = ppv._vec
pr_auc_vec = pr_auc._vec
precision_vec = precision._vec
ranked_prob_score_vec = ranked_prob_score._vec
recall_vec = recall._vec
rmse_vec = rmse._vec
rmse_relative_vec = rmse_relative._vec
roc_auc_vec = roc_auc._vec
roc_aunp_vec = roc_aunp._vec
roc_aunu_vec = roc_aunu._vec
roc_dist_vec = roc_dist._vec
rpd_vec = rpd._vec
rpiq_vec = rpiq._vec
rsq_vec = rsq._vec
rsq_trad_vec = rsq_trad._vec
sedi_vec = sedi._vec
sens_vec = sens._vec
sensitivity_vec = sensitivity._vec
smape_vec = smape._vec
spec_vec = spec._vec
specificity_vec = specificity._vec

if not TYPE_CHECKING:  # A type checker would take this for an empty list.
    __all__ = [name for name, value in sorted(vars().items()) if callable(value)]
