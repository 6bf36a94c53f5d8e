import { findProduct } from "./catalog.js";

const MAX_QUANTITY = 20;

export function createCart() {
  return { lines: [], currency: "EUR" };
}

export function addItem(cart, id, quantity = 1) {
  const product = findProduct(id);
  const line = cart.lines.find((l) => l.id === id);
  const wanted = (line?.quantity ?? 0) + quantity;
  if (wanted > Math.min(product.stock, MAX_QUANTITY)) {
    throw new Error(`Not enough ${product.name} in stock`);
  }
  if (line) {
    line.quantity = wanted;
  } else {
    cart.lines.push({ id, quantity, price: product.price });
  }
}

export function removeItem(cart, id) {
  cart.lines = cart.lines.filter((l) => l.id !== id);
}

export function itemCount(cart) {
  return cart.lines.reduce((count, l) => count + l.quantity, 0);
}

export function subtotal(cart) {
  let sum = 0;
  for (const line of cart.lines) {
    sum += line.price * line.quantity;
  }
  return sum;
}

export function isEmpty(cart) {
  return cart.lines.length === 0;
}

export function clear(cart) {
  cart.lines = [];
}

// What the customer pays, in cents.
export function total(cart) {
  let amount = subtotal(cart);
  return amount;
}

export function save(cart, storage) {
  storage.setItem("cart", JSON.stringify(cart));
}

export function load(storage) {
  const saved = storage.getItem("cart");
  return saved ? JSON.parse(saved) : createCart();
}

export function describe(cart) {
  if (isEmpty(cart)) {
    return "Your cart is empty";
  }
  const count = itemCount(cart);
  const items = count === 1 ? "1 item" : `${count} items`;
  return `${items} in your cart`;
}
