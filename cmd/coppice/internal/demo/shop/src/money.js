import rates from "../data/rates.json" with { type: "json" };

export function currencies() {
  return Object.keys(rates);
}

// Converts euro cents to the cents of another currency.
export function convert(cents, currency) {
  const rate = rates[currency];
  if (rate === undefined) {
    throw new Error(`No exchange rate for ${currency}`);
  }
  return Math.round(cents * rate);
}

export function formatPrice(cents, currency = "EUR") {
  const format = new Intl.NumberFormat("en", { style: "currency", currency });
  return format.format(convert(cents, currency) / 100);
}
