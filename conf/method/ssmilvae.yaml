defaults:
  - ad_mil
  - /objective@objectives.bound: bound
  - _self_

unlabelled: used
aggregator:
  head_width: 64
