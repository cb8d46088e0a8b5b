# @package _global_
# The suite's numbers with 50 labels, and its cohorts with 100. Needs FEWLABEL_DATA.
hydra:
  sweeper:
    params:
      dataset: suite
      dataset.task: "abalone,biomass,ca_schools,car_prices,concrete,energy,power_plant,protein,sacramento,\
        wage,wine_red,wine_white,actg,colon,dataovarian1,flchain,gbsg2,leuksurv,\
        phpl04k8a,rott2,support2,uis,whas500"
      method: auto,supervised
      classifier: linear,random_forest,svm_rbf,gradient_boosting

protocol:
  repeats: 1
