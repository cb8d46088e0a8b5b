defaults:
  - ad_mil
  - override /aggregator@aggregator: clam
