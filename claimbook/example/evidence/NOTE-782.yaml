# FLDD and accuracies are in percent. Tolerances: FLDD 3 points or a tenth of the value, whichever
# is larger; accuracies 5 points; cosines and norms 0.05; r² 0.1; the angle 1°.

C1:
  script: note_782/c1_construction.py
  covers: >-
    The paper's toy network, plain and rotated, on random inputs. Eq. 3 in float64, with the real
    W_out and real activations of MLP8 on IOI prompts; its error is relative to the change that it
    predicts. The best mixing angle, by a sweep in steps of 0.25°. The dormant direction is built to
    be exactly dormant on these prompts, so this checks the construction. It does not show that a
    search would find such a direction, or that this one changes the model's answer.
  setting:
    model: openai-community/gpt2
    layer: 8
    partner: dormant  # what the disconnected direction is mixed with
  params: {pairs: 200, seed: 0}
  profiles:
    quick: {pairs: 32}
    large: {}
    paper: {}
  controls:
    active_partner: {partner: active}
  holds_if:
    - max(toy_error, rotated_error) <= 1e-12
    - max(toy_part_effect, rotated_part_effect) <= 1e-12
    - equation_3_error <= 1e-5
    - abs(best_angle - 45) <= 1
  reported:
    best_angle: {value: 45, within: 1, where: Lemma A.1, quote: "an angle of 45°"}

C2:
  - name: trained
    script: note_782/c2_mlp_direction.py
    covers: >-
      A direction trained from a random start, on our own word lists, and tested on unseen names and
      an unseen template. It is the direction of C6's search in MLP8. Neither it nor the prompts are
      the paper's, so Table 1 is compared with the evidence `authors` instead. The loss is the logit
      difference, as in the paper's text (its code uses cross-entropy); a training pair shares its
      two names, as in that code. FLDD is a ratio of means, and separation is d′. Intervals cover
      the sampling of test pairs; `large` repeats the training with three seeds. The random MLP and
      the output along v_grad are measured, but no condition rests on them, and `quick` trains the
      random MLP for fewer epochs. That MLP8 is otherwise idle in this task is THEORY-980's claim,
      and is not tested here.
    setting:
      model: openai-community/gpt2
      site: mlp_post
      layer: 8
      direction: trained  # or `untrained`, or FILE.npz:NAME, or FILE.safetensors:NAME
    # While C2, C3 and C6 have equal values of these, one search and one test serve all three.
    params: &search
      layers: [7, 8, 9]  # the MLPs that are searched on the same clean passes
      train_pairs: 200
      train_sources: [independent, swapped]  # one fit for each; the validation pairs select one
      validation_pairs: 200
      test_pairs: 2000
      gradient_prompts: 2000
      loss: logit_difference
      epochs: 30
      side_epochs: 30  # for the fits on which no condition rests
    seeds: &seeds [0, 1, 2]
    profiles: &search_profiles
      quick: &quick {test_pairs: 200, gradient_prompts: 32, side_epochs: 6, seeds: [0]}
      large: &large {gradient_prompts: 400}
      paper: {}
    controls: &c2_controls
      residual_stream: {site: resid_post}
    preconditions: &c2_preconditions
      - das_fldd >= 25
    holds_if: &c2_conditions
      - rowspace_fldd <= 0.5 * das_fldd
      - abs(nullspace_fldd) <= 0.5
      - abs(full_fldd) <= 15
      - nullspace_separation > rowspace_separation
  - name: authors
    script: note_782/authors_directions.py
    covers: >-
      The direction that the authors published, on prompts that we sample from the test half of
      their word lists and their third template. Their training is not repeated. Their
      100-dimensional subspace is not published, so it is trained here on the other half, with the
      logit difference as loss; no condition rests on it. `quick` trains it for 6 epochs of 30, so a
      difference from B.6 in that profile says little about the paper.
    setting: {model: openai-community/gpt2, site: mlp_post, layer: 8, wide_dimensions: 100}
    params: &artifacts
      # That repository states no licence, so its files are downloaded and not distributed.
      artifact_url: https://raw.githubusercontent.com/amakelov/activation-patching-illusion/e0c465b74561d9c3dd1f2afa770974bf5fcaee01
      artifact_digests:  # SHA-256. The .joblib files are pickles, and loading one runs its code.
        das_mlp8.joblib: 83a3ff420ee50eac7b364fe6d992d0d2a436b147d472cf10bbba92b76bd8739f
        das_resid.joblib: 7afdb838238f6b511019a78684068aebcf9dafebea83bb42a1fdaf1cac060d0c
        data/names.json: c5ef21c1d1bf2d0d1517f692d384eb1b0739b9be3ca7467af23eb510a1bf6589
        data/objects.json: ca33512e03a4f8a28b5d57443618921dcc83ddec8207981463160e459967b366
        data/places.json: cdfc24ece20f53aa6e6d427699aa8a190371b7fa1edbe7b51d53d8cde4b30c37
        data/templates.json: 336c14bf9d95e6945f8fc29e4adbae9601516fd0ab7642d7098c93c4ea5d6b5e
      train_pairs: 200
      test_pairs: 2000
      gradient_prompts: 2000
      loss: logit_difference
      side_epochs: 30
    seeds: *seeds
    profiles: &artifact_profiles
      # With fewer pairs, the interval of an accuracy near 50% is wider than its tolerance.
      quick: {<<: *quick, test_pairs: 400}
      large: *large
      paper: {}
    controls: *c2_controls
    preconditions: *c2_preconditions
    holds_if: *c2_conditions
    reported:
      das_fldd: {value: 46.7, within: 4.67, where: Table 1, quote: "46.7% FLDD"}
      das_accuracy: {value: 4.2, within: 5, where: Table 1, quote: "4.2% interchange accuracy"}
      rowspace_fldd: {value: 13.5, within: 3, where: Table 1, quote: "13.5% FLDD"}
      rowspace_accuracy: {value: 0.2, within: 5, where: Table 1, quote: "0.2% interchange accuracy"}
      nullspace_fldd: {value: 0, within: 3, where: Table 1, quote: "an FLDD of 0%"}
      nullspace_accuracy: {value: 0.0, within: 5, where: Table 1, quote: "an accuracy of 0.0%"}
      full_fldd: {value: -8, within: 3, where: Table 1, quote: "−8% FLDD"}
      full_accuracy: {value: 0.0, within: 5, where: Table 1, quote: "0.0% interchange accuracy"}
      nullspace_norm: {value: 0.65, within: 0.05, where: footnote 6, quote: "norm 0.65 in the nullspace"}
      rowspace_norm: {value: 0.75, within: 0.05, where: footnote 6, quote: "norm 0.75 in the rowspace"}
      wide_fldd: {value: 62, within: 6.2, where: B.6, quote: "62% FLDD"}
      wide_accuracy: {value: 13, within: 5, where: B.6, quote: "13% interchange accuracy"}
      wide_decomposed_fldd: {value: 17, within: 3, where: B.6, quote: "17% FLDD"}
      wide_decomposed_accuracy: {value: 2, within: 5, where: B.6, quote: "an accuracy of 2%"}

C3:
  - name: trained
    script: note_782/c3_residual_direction.py
    covers: >-
      A direction searched for and tested as for C2, in the mean-centred residual stream. It is
      split by the queries of heads 9.6, 9.9 and 10.0, with LayerNorm folded in. Other heads can
      read what those three ignore, so this nullspace is not truly disconnected. A writer's share is
      its direct contribution to the ABB − BAB gap along the direction; for the limit on other
      writers, a negative share counts by its size. Prompts other than IOI are not tested.
    setting: {model: openai-community/gpt2, site: resid_post, layer: 8, direction: trained}
    params: *search
    seeds: *seeds
    profiles: *search_profiles
    controls: &c3_controls
      mlp: {site: mlp_post}
    preconditions: &c3_preconditions
      - das_fldd >= 100
    holds_if: &c3_conditions
      - rowspace_fldd >= 0.75 * das_fldd
      - abs(nullspace_fldd) <= 0.25 * das_fldd
      - abs(cosine) >= 0.6
      - s_inhibition_share >= 85
      - largest_other_share <= 5
  - name: authors
    script: note_782/authors_directions.py
    covers: >-
      The residual direction that the authors published, tested as their MLP8 direction is for C2.
      v_grad is recomputed from their test prompts. The 100-dimensional subspace is trained here, in
      `quick` for 6 epochs of 30, and is split by head 9.9 alone, as in B.6. Both halves together
      contain the original subspace, so that test removes nothing, and no condition rests on it.
    setting: {model: openai-community/gpt2, site: resid_post, layer: 8, wide_dimensions: 100}
    params: *artifacts
    seeds: *seeds
    profiles: *artifact_profiles
    controls: *c3_controls
    preconditions: *c3_preconditions
    holds_if: *c3_conditions
    reported:
      das_fldd: {value: 140.7, within: 14.07, where: Table 1, quote: "140.7% FLDD"}
      das_accuracy: {value: 74.8, within: 5, where: Table 1, quote: "74.8% interchange accuracy"}
      rowspace_fldd: {value: 127.5, within: 12.75, where: Table 1, quote: "127.5% FLDD"}
      rowspace_accuracy: {value: 63.1, within: 5, where: Table 1, quote: "63.1% interchange accuracy"}
      nullspace_fldd: {value: 13.9, within: 3, where: Table 1, quote: "13.9% FLDD"}
      nullspace_accuracy: {value: 0.4, within: 5, where: Table 1, quote: "0.4% interchange accuracy"}
      full_fldd: {value: 123.6, within: 12.36, where: Table 1, quote: "123.6% FLDD"}
      full_accuracy: {value: 54.8, within: 5, where: Table 1, quote: "54.8% interchange accuracy"}
      grad_fldd: {value: 111.5, within: 11.15, where: Table 1, quote: "111.5% FLDD"}
      grad_accuracy: {value: 45.1, within: 5, where: Table 1, quote: "45.1% interchange accuracy"}
      grad_rowspace_fldd: {value: 106.47, within: 10.647, where: Table 1, quote: "106.47% FLDD"}
      grad_rowspace_accuracy: {value: 40.6, within: 5, where: Table 1, quote: "40.6% interchange accuracy"}
      grad_nullspace_fldd: {value: 2.2, within: 3, where: Table 1, quote: "2.2% FLDD"}
      grad_nullspace_accuracy: {value: 0.0, within: 5, where: Table 1, quote: "flips 0.0% of the answers"}
      cosine: {value: 0.78, within: 0.05, where: §5, quote: "a cosine of about 0.78"}
      wide_fldd: {value: 190, within: 19, where: B.6, quote: "190% FLDD"}
      wide_accuracy: {value: 89, within: 5, where: B.6, quote: "89% interchange accuracy"}
      wide_decomposed_fldd: {value: 200, within: 20, where: B.6, quote: "200% FLDD"}
      wide_decomposed_accuracy: {value: 86, within: 5, where: B.6, quote: "86% interchange accuracy"}

C4:
  script: note_782/c4_fact_patches.py
  covers: >-
    A direction is fitted to each pair of facts and scored on that same pair, as in the paper, so
    nothing here shows that one direction serves other facts. The facts are our own model-written
    list over the paper's 8 relations, not CounterFact, and the headquarters prompt is reworded.
    Success is pooled over the layers in the first 45% of depth; later layers are shown, not judged.
    `quick` and `large` run a smaller model and one short search with Adam, where the paper
    keeps the best of 8 long ones.
  setting:
    model: openai-community/gpt2-xl
    layers: &paper_layers [0, 5, 10, 15, 20, 25, 30, 35, 40, 45]
    pooled_depth: 0.45
    direction: trained
  params:
    pairs: 40
    facts_file: null  # a CounterFact JSON file, in place of our list
    optimiser: sgd
    rates: [0.3, 0.3, 0.1, 0.1, 0.03, 0.03, 0.01, 0.01]  # one search for each
    steps: 600
    seed: 0
  profiles:
    quick:
      model: openai-community/gpt2
      layers: &quick_layers [1, 3, 5, 9]
      pairs: 16
      optimiser: adam
      rates: [0.06]
      steps: 20
    large:
      model: openai-community/gpt2-large
      layers: &large_layers [0, 4, 8, 11, 15, 19, 22, 26, 30, 34]  # the paper's depths
      optimiser: adam
      rates: [0.06]
      steps: 25
    paper: {}
  controls:
    random_direction: {direction: random}
  preconditions:
    - das_success >= 50
  holds_if:
    - rowspace_success <= 0.25 * das_success
    - full_success <= 0.25 * das_success
  # The paper plots these by layer and prints none. Each is the mean over its layers 0 to 20, with
  # the tolerance for a value read off a plot.
  reported:
    das_success: {value: 92, within: 10, where: "Figure 7, read off the plot"}
    rowspace_success: {value: 0.5, within: 10, where: "Figure 7, read off the plot"}
    full_success: {value: 1, within: 10, where: "Figure 7, read off the plot"}
    nullspace_cosine: {value: 0.86, within: 0.1, where: "Figure 25, read off the plot"}
    nullspace_norm: {value: 0.57, within: 0.1, where: "Figure 26, read off the plot"}

C5:
  script: note_782/c5_edits.py
  covers: >-
    Both directions of the equivalence, on C4's patches, judged on each edit's own prompt alone. It
    does not test where a fact is stored. The covariance comes from paragraphs that GPT-2 Small
    writes from a seed, 16 tokens for each MLP neuron (3 in quick), where ROME uses 100,000
    Wikipedia articles. ROME aims at the new object's first token. The subspace's scale is the exact
    optimum, with a floor, where the paper tries a grid. The rowspace control can hardly fail, since
    that scale shrinks it. `quick` and `large` run a smaller model, 3 and 2 of ROME's 21 contexts,
    and a short search for the patches; `quick` takes only two layers for each direction.
  setting:
    model: openai-community/gpt2-xl
    patch_layers: [0, 5, 10, 15, 20]  # the first 45% of depth, as in C4
    rome_layers: [20, 25, 30, 35]  # 40% to 75% of depth
    subspace: fitted
  params:
    # While these are C4's layers and the search has C4's parameters, its patches are reused.
    shared_layers: *paper_layers
    pairs: 40
    facts_file: null  # a CounterFact JSON file, in place of our list
    text_file: null  # texts between blank lines, in place of those that GPT-2 Small writes
    tokens_per_neuron: 16
    optimiser: sgd
    rates: [0.3, 0.3, 0.1, 0.1, 0.03, 0.03, 0.01, 0.01]
    steps: 600
    rome_prefixes: 20
    rome_steps: 20
    seed: 0
  profiles:
    quick:
      model: openai-community/gpt2
      shared_layers: *quick_layers
      patch_layers: [1, 5]
      rome_layers: [5, 9]
      pairs: 16
      tokens_per_neuron: 3
      optimiser: adam
      rates: [0.06]
      steps: 20
      rome_prefixes: 2
    large:
      model: openai-community/gpt2-large
      shared_layers: *large_layers
      patch_layers: [0, 4, 8, 11, 15]
      rome_layers: [15, 19, 22, 26]
      optimiser: adam
      rates: [0.06]
      steps: 25
      rome_prefixes: 1
    paper: {}
  controls:
    random_subspace: {subspace: random}
  preconditions:
    - rome_rewrite >= 0.5
  holds_if:
    - lemma_d1_error <= 1e-4
    - lemma_d2_error <= 1e-4
    - same_top_token >= 90
    - subspace_rewrite >= 0.5 * rome_rewrite
    - rowspace_rewrite <= 0.05
  reported:
    # The paper gives a bound, not a value. "The largest score lies within 0.001 of 0" says the
    # same, unless every score is below −0.001, whereas a value of 0.001 would count every smaller
    # score as a disagreement. It is not a condition: the claim needs only an ineffective control.
    rowspace_rewrite_max:
      {value: 0, within: 0.001, where: "§6.3", quote: "no rewrite score reaches 10⁻³"}
    # The rest are means over the layers, of what the paper plots for each: shares and means for
    # the first three, medians for the last two.
    edit_success: {value: 91, within: 10, where: "Figure 28, read off the plot"}
    rome_rewrite_mean: {value: 0.92, within: 0.1, where: "Figure 8, read off the plot"}
    subspace_rewrite_mean: {value: 0.75, within: 0.1, where: "Figure 8, read off the plot"}
    cosine: {value: 0.76, within: 0.1, where: "Figure 9, read off the plot"}
    variance_ratio: {value: 1.25, within: 0.1, where: "Figure 9, read off the plot"}

C6:
  script: note_782/c6_prevalence.py
  covers: >-
    This protocol was revised after a first result, which was `contradicted`: the search in MLP7
    overfitted training pairs whose two prompts have different templates, and a later trial with
    swapped sources met every condition. Two things changed, and no threshold did. The bound on a
    direction's FLDD is now a precondition, because a failed search does not show that no direction
    exists. And each MLP is fitted on both kinds of source; 200 validation pairs, whose names occur
    in neither training nor test, select the fit that is tested. The claim is tested for one feature
    in one model, in MLPs 7, 8 and 9, which lie between the first S-inhibition head and the last
    name mover. `large` and `paper` add all other MLPs, on which no condition rests. The paper
    trains DAS in every MLP too (B.7), but decomposes only MLP8. The rank is that of the raw W_out.
    r² is the mean over all layers but the first, with padding masked. Figures with unmasked padding
    are shown beside it, and no condition rests on any r². The text is not the paper's OpenWebText:
    it is paragraphs that GPT-2 Small writes from a seed, joined into texts of 746 tokens, which
    leaves room for the padding. `quick` has 4 texts and `large` 24, against the paper's 1,000.
    Other features, and the probes of E.6, are not tested.
  setting:
    model: openai-community/gpt2
    direction: trained
    text_tokens: 1024  # with BOS and padding; shorter texts give a higher r²
  params:
    <<: *search
    layer: 8  # that of C2 and C3
    other_layers: [0, 1, 2, 3, 4, 5, 6, 10, 11]
    corpus: null  # or a text file of your own
    texts: 1000
    padding: [0.1, 0.27]  # shares of a text's positions, for the unmasked figures
  seeds: *seeds
  profiles:
    quick: {<<: *quick, other_layers: [], texts: 4}
    large: {<<: *large, texts: 24}
    paper: {}
  controls:
    untrained: {direction: untrained, other_layers: []}
  preconditions:
    - mlp7_das_fldd >= 15
    - mlp8_das_fldd >= 15
    - mlp9_das_fldd >= 15
  holds_if:
    - lowest_rank == d_model
    - abs(mlp7_full_fldd) <= 15
    - mlp7_rowspace_fldd <= 0.5 * mlp7_das_fldd
    - abs(mlp8_full_fldd) <= 15
    - mlp8_rowspace_fldd <= 0.5 * mlp8_das_fldd
    - abs(mlp9_full_fldd) <= 15
    - mlp9_rowspace_fldd <= 0.5 * mlp9_das_fldd
  reported:
    r_squared: {value: 0.8, within: 0.1, where: E.3, quote: "r² ≈ 0.8"}
