# Wang et al., arXiv 2211.00593. A drop is the decrease of the mean logit difference, in percent.
# The criteria were fixed from the paper before the first run. Where it gives words and no bound
# ("still worked", "similar performance"), the bound is a quarter of the logit difference. The
# bounds on task accuracy and on MLP8, and the tolerances, are those of NOTE-782.C2.

THEORY-980:
  script: cited_works/theory_980_ioi_circuit.py
  covers: >-
    The output end of the circuit, and the faithfulness of all 26 heads, on our own eight templates
    and word lists, in both name orders and without a BOS token, as in the authors' code. Path
    patching from ABC prompts ranks every head by its direct effect on the logits, by its effect
    through the name movers' queries, and by its direct effect once the name movers are knocked out.
    Of the eight backups, the four strongest and the sum are judged, not the exact set. A knock-out
    substitutes the mean over ABC prompts of the same template; the circuit keeps each head at one
    position, and every MLP. MLP8's direct effect is a path patch at the last token, and its total
    effect a knock-out at all tokens (Appendix J). Not tested: the roles of the duplicate token,
    induction and previous token heads, copy scores, where the name movers attend after a patch, the
    other MLPs, completeness and minimality. So it tests whether the circuit suffices, not whether
    it is unique or minimal. Intervals cover the sampling of prompts, but not of the means.
  setting:
    model: openai-community/gpt2
    head_offset: 0  # added to the index of each of the 26 heads, within its layer
  params:
    prompt_count: 1000
    seed: 0
  profiles:
    quick: {prompt_count: 80}
    large: {prompt_count: 640}
    paper: {}
  controls:
    adjacent_heads: {head_offset: 1}
  preconditions:
    - task_accuracy >= 75
  holds_if:
    - set(top(direct_drop, 3)) == {"9.6", "9.9", "10.0"}
    - set(top(direct_rise, 2)) == {"10.7", "11.10"}
    - set(top(query_drop, 4)) == {"7.3", "7.9", "8.6", "8.10"}
    - knockout_drop <= 25
    - >-
      set(top(backup_drop, 4)) <= {"9.0", "9.7", "10.1", "10.2", "10.6", "10.10", "11.2", "11.9"}
    - backup_gain > 0  # in logits: their summed direct effect, after the knock-out minus before
    - abs(faithfulness - 100) <= 25
    - abs(mlp8_direct_drop) <= 15
    - abs(mlp8_total_drop) <= 15
  reported:
    logit_difference: {value: 3.56, within: 0.356, where: "§2", quote: "logit difference of 3.56"}
    task_accuracy: {value: 99.3, within: 5, where: "§2", quote: "99.3% of prompts"}
    name_mover_attention: {value: 0.59, within: 0.05, where: "§3.1", quote: "attention 0.59"}
    s_inhibition_attention: {value: 0.51, within: 0.05, where: "§3.2", quote: "attention 0.51"}
    knockout_drop: {value: 5, within: 3, where: "§3.4", quote: "only 5%"}
    faithfulness: {value: 87, within: 8.7, where: "§4", quote: "87% of the logit difference"}
