_target_: fewlabel.tabular.committee.Committee
role: rows
rounds: 2
share: 0.5  # of the rows on which all members agree, that have joined by the last round
