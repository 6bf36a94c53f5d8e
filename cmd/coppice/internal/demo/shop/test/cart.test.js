import assert from "node:assert/strict";
import test from "node:test";

import { addItem, createCart, describe, removeItem, subtotal } from "../src/cart.js";

test("adding a tea twice makes one line", () => {
  const cart = createCart();
  addItem(cart, "assam");
  addItem(cart, "assam", 2);
  assert.equal(cart.lines.length, 1);
  assert.equal(subtotal(cart), 1950);
});

test("a tea that is sold out cannot be added", () => {
  assert.throws(() => addItem(createCart(), "oolong"), /Not enough/);
});

test("removing the last tea empties the cart", () => {
  const cart = createCart();
  addItem(cart, "sencha");
  removeItem(cart, "sencha");
  assert.equal(describe(cart), "Your cart is empty");
});
