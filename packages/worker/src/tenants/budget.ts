/** An amount that tenants share, of which one may hold only a part. The tenant '' is everyone, in an open cluster. */
export class Budget {
  readonly #total: number;
  readonly #perTenant: number;
  readonly #held = new Map<string, number>();
  #used = 0;

  constructor(total: number, perTenant: number) {
    this.#total = total;
    this.#perTenant = perTenant;
  }

  /** Gives the function that gives it back, to be called once, or undefined if there is too little left. */
  take(tenant: string, amount: number): (() => void) | undefined {
    const held = (this.#held.get(tenant) ?? 0) + amount;
    if (this.#used + amount > this.#total || (tenant !== '' && held > this.#perTenant)) return undefined;
    this.#add(tenant, amount);
    return this.#add.bind(this, tenant, -amount);
  }

  #add(tenant: string, amount: number): void {
    const held = (this.#held.get(tenant) ?? 0) + amount;
    if (held > 0) this.#held.set(tenant, held);
    else this.#held.delete(tenant);
    this.#used += amount;
  }
}
