# Nothing here is tuned, so every prompt ties and goes to the cheap model. Over 0 favours the strong one.

# For each doubling of a prompt's length.
length: 0.0
# For a prompt that is a tenth digits or more, and in proportion for fewer.
digits: 0.0

# MMLU's subjects, and GSM8K. Any other counts as `other`.
subjects:
  abstract_algebra: 0.0
  anatomy: 0.0
  astronomy: 0.0
  business_ethics: 0.0
  clinical_knowledge: 0.0
  college_biology: 0.0
  college_chemistry: 0.0
  college_computer_science: 0.0
  college_mathematics: 0.0
  college_medicine: 0.0
  college_physics: 0.0
  computer_security: 0.0
  conceptual_physics: 0.0
  econometrics: 0.0
  electrical_engineering: 0.0
  elementary_mathematics: 0.0
  formal_logic: 0.0
  global_facts: 0.0
  gsm8k: 0.0
  high_school_biology: 0.0
  high_school_chemistry: 0.0
  high_school_computer_science: 0.0
  high_school_european_history: 0.0
  high_school_geography: 0.0
  high_school_government_and_politics: 0.0
  high_school_macroeconomics: 0.0
  high_school_mathematics: 0.0
  high_school_microeconomics: 0.0
  high_school_physics: 0.0
  high_school_psychology: 0.0
  high_school_statistics: 0.0
  high_school_us_history: 0.0
  high_school_world_history: 0.0
  human_aging: 0.0
  human_sexuality: 0.0
  international_law: 0.0
  jurisprudence: 0.0
  logical_fallacies: 0.0
  machine_learning: 0.0
  management: 0.0
  marketing: 0.0
  medical_genetics: 0.0
  miscellaneous: 0.0
  moral_disputes: 0.0
  moral_scenarios: 0.0
  nutrition: 0.0
  philosophy: 0.0
  prehistory: 0.0
  professional_accounting: 0.0
  professional_law: 0.0
  professional_medicine: 0.0
  professional_psychology: 0.0
  public_relations: 0.0
  security_studies: 0.0
  sociology: 0.0
  us_foreign_policy: 0.0
  virology: 0.0
  world_religions: 0.0
  other: 0.0
