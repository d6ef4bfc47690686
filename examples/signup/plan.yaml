- id: account
  tool: create_account
  input: { email: ada@example.com }

# An inner list runs in parallel.
- - id: charge
    tool: charge
    input: { account: { $ref: account.id }, card: pm_card_chargeDeclined, cents: 900 }
  - tool: welcome
    input: { account: { $ref: account.id }, to: { $ref: account.email } }
