defaults:
  - ad_mil
  - override /aggregator@aggregator: dsmil
