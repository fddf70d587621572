# Errors and effects are the largest over the pairs, in the units of the input. Units count from 1.

THEORY-243:
  script: cited_works/theory_243_rotated_network.py
  covers: >-
    The linear network with three hidden units of Makelov et al. (§3.3), in its own basis and in
    that of A.3, in float64 on random pairs of inputs. Each unit of each basis is patched. A unit
    mediates if its patch gives the source's output on every pair. This checks an exact construction,
    and does not show that a trained network has two such bases. The reply's own rotation is not
    tested. The controls keep the original basis, or take a random one.
  setting:
    rotation: paper
  params: {pairs: 10000, seed: 0}
  profiles:
    quick: {pairs: 1000}
    large: {}
    paper: {}
  controls:
    unrotated: {rotation: identity}
    random: {rotation: random}
  holds_if:
    - max(original_mediator_error, rotated_mediator_error) <= 1e-12
    - max(original_other_effect, rotated_other_effect) <= 1e-12  # no other unit has an effect
    - abs(mediator_cosine) <= 1e-12  # the two mediators are orthogonal directions
    - abs(illusory_cosine) >= 1 - 1e-12  # the rotated mediator is the illusory direction
  reported:
    original_mediator: {value: 3, within: 0, where: §3.3}
    rotated_mediator: {value: 1, within: 0, where: A.3}
    rotated_unit_2_output_weight: {value: 0, within: 1.0e-12, where: "A.3, disconnected"}
    rotated_unit_3_input_weight: {value: 0, within: 1.0e-12, where: "A.3, dormant"}
