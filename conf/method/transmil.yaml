defaults:
  - ad_mil
  - override /aggregator@aggregator: transmil
