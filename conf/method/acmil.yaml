defaults:
  - ad_mil
  - override /aggregator@aggregator: acmil
