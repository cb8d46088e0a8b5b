defaults:
  - ad_mil
  - /objective@objectives.bound: bound
  - _self_

aggregator:
  head_width: 64
