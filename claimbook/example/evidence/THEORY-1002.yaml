# Accuracies are fractions, and chance is 0.5. The tolerance for an accuracy is 0.05, so "above
# chance" means by at least that much.

THEORY-1002:
  script: cited_works/theory_1002_random_networks.py
  covers: >-
    DAS for both equality relations of the hierarchical equality task, in the first of three ReLU
    layers of one frozen random network per width, with half of the layer for each relation. The
    paper itself could not be opened. The task, depth, widths, subspace sizes and reported values
    come from reading notes on it, and the initialization from its authors' code. The distribution of
    the inputs, the sample sizes and the optimizer's settings are reconstructed. Accuracy is measured
    on held-out pairs after one search, whereas the paper's tables give the best of three on training
    pairs. A search that fails or overfits does not show that no alignment exists, so it leaves the
    claim untested. For that reason the bound on held-out accuracy became a precondition after a
    first, inconclusive run; no threshold changed. Accuracy in the narrow networks is compared with
    the paper's, but need not be at chance. No trained network is tested. `quick` stops at width
    1,028, where the paper reports 0.55, and so can hardly pass.
  setting:
    widths: [16, 64, 256, 1028, 4096]
  params:
    train_pairs: 640000
    test_pairs: 10000
    epochs: 2
    batch_size: 1000
    rate: 0.1  # Adam's initial learning rate, times the square root of the width
    seed: 0
  profiles:
    quick: {widths: [16, 64, 256, 1028], train_pairs: 224000, epochs: 1, batch_size: 500}
    large: {train_pairs: 192000, epochs: 1}
    paper: {}
  controls:
    untrained: {epochs: 0}
  preconditions:
    - largest_task_deviation <= 0.05  # from chance, without a patch
    - widest_train_accuracy >= 0.55
    - widest_accuracy >= 0.55
  holds_if:
    - widest_accuracy - narrowest_accuracy >= 0.05
  reported:
    accuracy_16: {value: 0.50, within: 0.05, where: Figure 3}
    accuracy_64: {value: 0.50, within: 0.05, where: Figure 3}
    accuracy_256: {value: 0.51, within: 0.05, where: Figure 3}
    accuracy_1028: {value: 0.55, within: 0.05, where: Figure 3}
    accuracy_4096: {value: 0.64, within: 0.05, where: Figure 3, quote: "0.64 with 4,096 units"}
