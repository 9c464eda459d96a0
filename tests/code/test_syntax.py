"""Each grammar, through both of its users: chunking and outlines."""

import pytest
from pi_lore.workspace.code.chunks import chunks_of
from pi_lore.workspace.compression.choice import guess_language
from pi_lore.workspace.compression.code_structure import code_structure
from pi_lore.workspace.syntax.languages import language_of

# A path, its source, the symbol of the chunk that holds BODY, and what its outline must keep.
SOURCES = [
    (
        "cart.py",
        "import math\n\nclass Cart:\n    @cached\n    def total(\n        self, tax: float\n    ) -> int:\n"
        '        """Sum it.\n\n        MORE."""\n        return BODY\n',
        "Cart.total",
        ["import math", "@cached", "5-11 def total(self, tax: float) -> int: # Sum it."],
    ),
    (
        "cart.js",
        "const fs = require('fs');\n\n/**\n * Sum it.\n * MORE.\n */\n\nCart.prototype.total = function (tax) {\n"
        "  return BODY;\n};\n",
        "Cart.total",
        ["require('fs')", "8-10 Cart.prototype.total = function (tax) // Sum it."],
    ),
    (
        "cart.ts",
        "import {\n  Tax,\n} from './tax';\nexport interface Line {\n  price: number;\n}\n// Sum it.\n"
        "export const total = (tax: Tax): number => {\n  return BODY;\n};\n",
        "total",
        ["import { Tax, } from './tax';", "price: number;", "8-10 export const total = (tax: Tax): number => // Sum"],
    ),
    (
        "cart.tsx",
        "import React from 'react';\nexport function Cart(props: Props) {\n  return <b>{BODY}</b>;\n}\n",
        "Cart",
        ["2-4 export function Cart(props: Props)"],
    ),
    (
        "cart.go",
        'package shop\n\nimport "math"\n\ntype Cart struct {\n\tLines []int\n}\n\n// Sum it.\n// MORE.\n'
        "func (c *Cart) Total(tax float64) int {\n\treturn BODY\n}\n",
        "Cart.Total",
        ['import "math"', "Lines []int", "11-13 func (c *Cart) Total(tax float64) int // Sum it."],
    ),
    (
        "cart.rs",
        "use std::fmt;\n\nimpl<T> Cart<T> {\n    /// Sum it.\n    /// MORE.\n    pub fn total(&self) -> u32 {\n"
        "        BODY\n    }\n}\n",
        "Cart.total",
        ["use std::fmt;", "6-8 pub fn total(&self) -> u32 // Sum it."],
    ),
    (
        "Cart.java",
        "import java.util.List;\n\npublic class Cart {\n    /** Sum it. */\n    public int total(int tax) {\n"
        "        return BODY;\n    }\n}\n",
        "Cart.total",
        ["import java.util.List;", "5-7 public int total(int tax) // Sum it."],
    ),
    (
        "cart.c",
        "#include <math.h>\n\n/* Sum it. */\nstatic int *total(struct cart *cart)\n{\n    return BODY;\n}\n",
        "total",
        ["#include <math.h>", "4-7 static int *total(struct cart *cart) // Sum it."],
    ),
    (
        "cart.cpp",
        "#include <vector>\nnamespace shop {\n// Sum it.\nconst int& Cart::total(int tax) const {\n"
        "  return BODY;\n}\n}\n",
        "Cart.total",
        ["#include <vector>", "4-6 const int& Cart::total(int tax) const // Sum it."],
    ),
    (
        "Cart.cs",
        "using System;\n\npublic class Cart\n{\n    /// <summary>\n    /// Sum it.\n    /// </summary>\n"
        "    public int Total(int tax)\n    {\n        return BODY;\n    }\n}\n",
        "Cart.Total",
        ["using System;", "8-11 public int Total(int tax) // Sum it."],
    ),
    (
        "cart.rb",
        "require 'json'\n\nclass Cart\n  # Sum it.\n  def total(tax)\n    BODY\n  end\nend\n",
        "Cart.total",
        ["require 'json'", "5-7 def total(tax) # Sum it."],
    ),
    (
        "Cart.kt",
        "import shop.Tax\n\nclass Cart {\n    // Sum it.\n    private fun total(tax: Tax): Int {\n        return BODY\n"
        "    }\n}\n",
        "Cart.total",
        ["import shop.Tax", "5-7 private fun total(tax: Tax): Int // Sum it."],
    ),
]


@pytest.mark.parametrize(("path", "source", "symbol", "kept"), SOURCES, ids=[source[0] for source in SOURCES])
def test_a_language_is_cut_and_outlined_along_its_definitions(path, source, symbol, kept):
    lines = source.split("\n")
    row = next(row for row, line in enumerate(lines) if "BODY" in line)
    assert [chunk.symbol for chunk in chunks_of(lines, language_of(path)) if chunk.first <= row <= chunk.last] == [
        symbol
    ]

    outline = code_structure(source, language_of(path))
    assert [text for text in kept if text not in outline] == [], outline
    assert "BODY" not in outline
    assert "MORE" not in outline
    assert "BODY" not in code_structure(source, guess_language(source) or "code")


def test_markdown_is_cut_by_heading_and_not_inside_a_fence():
    lines = ["Intro", "# Install", "```sh", "# a comment", "```", "Usage", "-----", "Run it."]
    assert [(c.first, c.last, c.symbol) for c in chunks_of(lines, "document")] == [
        (0, 0, ""),
        (1, 4, "Install"),
        (5, 7, "Usage"),
    ]


@pytest.mark.parametrize("language", ["text", "python", "cpp", "code"])
def test_no_line_is_lost_even_from_source_that_does_not_parse(language):
    lines = [f"def broken{row}(( {{" if row % 37 == 0 else f"    word{row}" for row in range(300)]
    chunks = chunks_of(lines, language)
    assert [row for chunk in chunks for row in range(chunk.first, chunk.last + 1)] == list(range(300))
    assert max(chunk.last - chunk.first for chunk in chunks) < 60


def test_input_that_a_grammar_would_reread_for_minutes_is_still_indexed():
    lines = ["int total() { return 1; }", *["/* " * 20] * 5000]
    assert chunks_of(lines, "cpp")[0].symbol == "total"


def test_names_survive_the_pieces_in_which_a_file_is_parsed():
    lines = [f"def größe_{number}(): return '日本語'" for number in range(2000)]
    assert [chunk.symbol for chunk in chunks_of(lines, "python")] == [f"größe_{number}" for number in range(2000)]
