/** An entry of `budgets` in the config. */
export interface Budget {
  /** `default` applies to every user. */
  role: string;
  tokensPerDay: number;
}
