_target_: fewlabel.methods.rows.MeanEmbedding
