# FLDD is in percent. A share is a fraction of the FLDD of the DAS direction.

CLAIM-152:
  - name: toys
    script: claim_152/toy_networks.py
    covers: >-
      Random toy MLPs of 256 GELU neurons with a linear readout, in which a known fraction of the
      feature's writers also read it. The networks are built, not trained, so this calibrates the
      test: it shows that groups and a direction estimated from noisy pairs recover that fraction on
      held-out pairs. Each judged value is the worst over the networks to which it applies. The patch
      at a fixed output is measured, but no condition rests on it, since it is zero by algebra. The
      control `rotated` computes the same functions in a random hidden basis. In `mediating`,
      nothing cancels.
    setting:
      overlaps: [0, 0.25, 0.5, 0.75, 1]  # 0.25 is what a random assignment of the roles gives
      rotated: false
      opposed: true
    params: {networks: 20, train_pairs: 400, test_pairs: 2000, epochs: 10, shuffles: 20, seed: 0}
    profiles:
      quick: {networks: 5, test_pairs: 400}
      large: {}
      paper: {}
    controls:
      rotated: {rotated: true}
      mediating: {opposed: false}
    preconditions:
      - lowest_das_fldd >= 25
      - largest_full_fldd <= 15  # by size
    holds_if:
      - largest_rowspace_share <= 0.5  # the decomposition test calls every direction illusory
      - largest_overlap_error <= 0.2  # the cancelled share against the true overlap
      - largest_excess_up_to_chance <= 0.1
      - lowest_excess_above_chance > 0.1

  - name: mlp8
    script: claim_152/gpt2_mlp.py
    covers: >-
      One MLP at the last token, with a direction trained as for NOTE-782.C2. The groups of neurons
      are selected by a first-order estimate on swapped pairs of the training words, and patched on
      unseen names and an unseen template, so another selection might cancel more. A shuffled MLP
      keeps each neuron's activations and output norm, and only its patch's change is added to the
      real model. Intervals cover the draw of test pairs, not of training runs or shuffles. The
      limit of 0.1 bounds the excess, and does not show that it is zero. Cancellation between
      features that are not aligned with neurons is not tested. The control `planted` permutes the
      MLP's output directions so that its neurons cancel strongly, and trains a direction there.
    setting:
      model: openai-community/gpt2
      layer: 8
      planted: false
    params:
      train_pairs: 200
      selection_pairs: 400
      test_pairs: 2000
      epochs: 30
      shuffles: 20
      seed: 0
    seeds: [0, 1, 2]
    profiles:
      quick: {selection_pairs: 100, test_pairs: 100, shuffles: 10, seeds: [0]}
      large: {test_pairs: 1000}
      paper: {}
    controls:
      planted: {planted: true}
    preconditions:
      - das_fldd >= 25
      - abs(full_fldd) <= 15
    holds_if:
      - cancelled_share <= 0.5
      - excess_share <= 0.1
