"""The languages that have a grammar, and which of their syntax nodes matter."""

from dataclasses import dataclass
from pathlib import PurePosixPath


@dataclass(frozen=True)
class Grammar:
    """Each node list is a string of tree-sitter node types."""

    name: str
    loader: str
    """`module:function`. Every grammar is compiled into its wheel, so nothing is downloaded."""
    suffixes: str
    functions: str
    types: str
    values: str = ""
    """Constants, variables, macros and prototypes. Only those outside functions count."""
    scopes: str = ""
    """Blocks that lend their name to what they hold, without defining it."""
    closures: str = ""
    literals: str = ""
    comments: str = "comment"


_SCRIPT_FUNCTIONS = "function_declaration generator_function_declaration method_definition"
_SCRIPT_CLOSURES = "arrow_function function_expression generator_function"
_SCRIPT_LITERALS = "array object template_string"
_C_TYPES = "struct_specifier union_specifier enum_specifier type_definition"
_C_VALUES = "preproc_def preproc_function_def function_declarator"


def _typescript(name: str, suffixes: str) -> Grammar:
    return Grammar(
        name,
        f"tree_sitter_typescript:language_{name}",
        suffixes,
        functions=f"{_SCRIPT_FUNCTIONS} function_signature abstract_method_signature",
        types="class_declaration abstract_class_declaration interface_declaration type_alias_declaration "
        "enum_declaration",
        values="variable_declarator method_signature",
        scopes="internal_module",
        closures=_SCRIPT_CLOSURES,
        literals=_SCRIPT_LITERALS,
    )


GRAMMARS = {
    grammar.name: grammar
    for grammar in (
        Grammar(
            "python",
            "tree_sitter_python:language",
            ".py .pyi .pyw",
            functions="function_definition",
            types="class_definition",
            values="assignment type_alias_statement",
            literals="string list dictionary set tuple",
        ),
        Grammar(
            "javascript",
            "tree_sitter_javascript:language",
            ".js .jsx .mjs .cjs",
            functions=_SCRIPT_FUNCTIONS,
            types="class_declaration class",
            values="variable_declarator",
            closures=_SCRIPT_CLOSURES,
            literals=_SCRIPT_LITERALS,
        ),
        _typescript("typescript", ".ts .mts .cts"),
        _typescript("tsx", ".tsx"),
        Grammar(
            "go",
            "tree_sitter_go:language",
            ".go",
            functions="function_declaration method_declaration",
            types="type_spec type_alias",
            values="const_spec var_spec method_elem",
            closures="func_literal",
            literals="literal_value raw_string_literal",
        ),
        Grammar(
            "rust",
            "tree_sitter_rust:language",
            ".rs",
            functions="function_item function_signature_item",
            types="struct_item enum_item union_item trait_item type_item",
            values="const_item static_item macro_definition",
            scopes="impl_item mod_item",
            literals="array_expression raw_string_literal macro_rule",
            comments="line_comment block_comment",
        ),
        Grammar(
            "java",
            "tree_sitter_java:language",
            ".java",
            functions="method_declaration constructor_declaration compact_constructor_declaration",
            types="class_declaration interface_declaration enum_declaration record_declaration "
            "annotation_type_declaration",
            closures="lambda_expression",
            literals="array_initializer static_initializer",
            comments="line_comment block_comment",
        ),
        Grammar(
            "c",
            "tree_sitter_c:language",
            ".c",
            functions="function_definition",
            types=_C_TYPES,
            values=_C_VALUES,
            literals="initializer_list preproc_arg",
        ),
        Grammar(
            "cpp",
            "tree_sitter_cpp:language",
            ".cc .cpp .cxx .c++ .h .hh .hpp .hxx .ipp .cu",
            functions="function_definition",
            types=f"{_C_TYPES} class_specifier alias_declaration concept_definition",
            values=_C_VALUES,
            closures="lambda_expression",
            literals="initializer_list raw_string_literal preproc_arg",
        ),
        Grammar(
            "csharp",
            "tree_sitter_c_sharp:language",
            ".cs",
            functions="method_declaration constructor_declaration destructor_declaration operator_declaration "
            "local_function_statement property_declaration",
            types="class_declaration interface_declaration struct_declaration enum_declaration record_declaration "
            "delegate_declaration",
            closures="lambda_expression",
            literals="initializer_expression",
            comments="comment documentation_comment",
        ),
        Grammar(
            "ruby",
            "tree_sitter_ruby:language",
            ".rb .rake .gemspec",
            functions="method singleton_method",
            types="class module",
            values="assignment",
            closures="do_block",
            literals="array hash heredoc_body string_array",
        ),
    )
}

_DOCUMENTS = ".md .mdx .markdown .rst .adoc"
_OTHER_CODE = (
    ".php .kt .kts .swift .scala .sc .dart .ex .exs .erl .hs .lua .zig .sh .bash .zsh .pl .pm .r .jl .m .mm .ml .fs "
    ".clj .groovy .nim .vue .svelte .sql .proto .pyx .ps1 .sol .tf .el .vim .cr .elm .gd"
)
_BY_SUFFIX = {
    **{suffix: grammar.name for grammar in GRAMMARS.values() for suffix in grammar.suffixes.split()},
    **dict.fromkeys(_DOCUMENTS.split(), "document"),
    **dict.fromkeys(_OTHER_CODE.split(), "code"),
}


def language_of(path: str) -> str:
    """A grammar's name, "code" for source that has no grammar, "document" for text with headings, or "text"."""
    return _BY_SUFFIX.get(PurePosixPath(path).suffix.lower(), "text")
