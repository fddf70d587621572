# FLDD and accuracy are in percent. Each judged name is the worst value among the models, so a
# condition holds only if it holds for each. The limits on FLDD are those of NOTE-782.C6.

CLAIM-151:
  script: note_782/claim_151_other_models.py
  covers: >-
    One MLP in each model, on indirect object identification with names that are one token for it. A
    short DAS fit in each MLP from a third of the depth upwards selects the layer: the one with the
    highest FLDD on validation pairs, after taking off the rowspace part's FLDD and the size of the
    whole MLP's. A direction is then trained in full there, with independent sources, and tested on
    unseen names and an unseen template. Intervals cover the draw of test pairs, not of training
    runs or of the layer. Other layers are not judged, and no circuit is traced: the MLP counts as
    unused only in that patching all of it does little on that one template. On the training
    templates it may do more, as the table of short fits shows. `quick` runs Pythia-160m alone, with
    less training.
  setting:
    models: [openai-community/gpt2-medium, EleutherAI/pythia-160m]
    lowest_depth: 0.33  # a layer's index over the number of layers
    direction: trained
  params:
    train_pairs: 200
    validation_pairs: 100
    test_pairs: 2000
    loss: logit_difference
    sweep_epochs: 5
    epochs: 30
    seed: 0
  profiles:
    quick:
      models: [EleutherAI/pythia-160m]
      validation_pairs: 40
      test_pairs: 100
      sweep_epochs: 2  # 20 steps; 10 are too few to tell the layers apart
      epochs: 8
    large: {test_pairs: 600}
    paper: {}
  controls:
    untrained: {direction: untrained}
  preconditions:
    - lowest_task_accuracy >= 75
    - lowest_das_fldd >= 15
  holds_if:
    - largest_full_fldd <= 15  # by size
    - largest_rowspace_share <= 0.5  # the rowspace part's FLDD over the direction's
