// The signature and the comment of one declaration, in the words of its source.
import ts from 'typescript';

const FULL_TYPE = ts.TypeFormatFlags.NoTruncation | ts.TypeFormatFlags.UseSingleQuotesForStringLiteralType;

/** A declaration's doc comment without its stars, or an empty string. */
export function commentOf(node: ts.Node): string {
  const comment = ts.getJSDocCommentsAndTags(node).findLast(ts.isJSDoc)?.getText() ?? '';
  return comment
    .slice('/**'.length, -'*/'.length)
    .replace(/^ *\* ?/gm, '')
    .trim();
}

/** Whether users can reach a declaration: it is in `src/`, and is neither private nor `@internal`. */
export function isPublic(node: ts.Declaration): boolean {
  const name = ts.getNameOfDeclaration(node);
  return (
    !node.getSourceFile().isDeclarationFile &&
    !(name && ts.isPrivateIdentifier(name)) &&
    !(ts.getCombinedModifierFlags(node) & ts.ModifierFlags.NonPublicAccessibilityModifier) &&
    !ts.getJSDocTags(node).some(({ tagName }) => tagName.text === 'internal')
  );
}

/** What follows the name of a function, a method or a property: `(id: string): void`, or `: string`. */
export function typeSuffix(checker: ts.TypeChecker, node: ts.Declaration): string {
  if (ts.isFunctionLike(node) && !ts.isAccessor(node)) {
    const signature = checker.getSignatureFromDeclaration(node) as ts.Signature;
    const result = node.type?.getText() ?? checker.typeToString(signature.getReturnType(), node, FULL_TYPE);
    const parameters = node.parameters.map((parameter) => parameterText(checker, parameter)).join(', ');
    return `${typeParameters(node)}(${parameters})${ts.isConstructorDeclaration(node) ? '' : `: ${result}`}`;
  }
  const { type, questionToken } = node as Partial<ts.PropertySignature>;
  if (!type) return `: ${checker.typeToString(checker.getTypeAtLocation(node), node, FULL_TYPE)}`;
  return `: ${questionToken ? withoutUndefined(type) : type.getText()}`;
}

/** The `?` after a name already says that it may be `undefined`. */
function withoutUndefined(type: ts.TypeNode): string {
  const parts = ts.isUnionTypeNode(type)
    ? type.types.filter(({ kind }) => kind !== ts.SyntaxKind.UndefinedKeyword)
    : [type];
  return parts
    .map((part) => (parts.length === 1 && ts.isParenthesizedTypeNode(part) ? part.type : part).getText())
    .join(' | ');
}

function parameterText(checker: ts.TypeChecker, node: ts.ParameterDeclaration): string {
  const name = ts.isObjectBindingPattern(node.name) ? 'options' : node.name.getText();
  const optional = checker.isOptionalParameter(node) ? '?' : '';
  return `${node.dotDotDotToken ? '...' : ''}${name}${optional}${typeSuffix(checker, node)}`;
}

export function typeParameters(node: ts.DeclarationWithTypeParameterChildren): string {
  return node.typeParameters ? `<${node.typeParameters.map((each) => each.getText()).join(', ')}>` : '';
}

/** The right side of a type alias. One that is computed from a list of values is shown as those values. */
export function aliasedText(checker: ts.TypeChecker, { type }: ts.TypeAliasDeclaration): string {
  if (!ts.isIndexedAccessTypeNode(type)) return withoutReadonly(type.getFullText());
  return ` ${checker.typeToString(checker.getTypeFromTypeNode(type), undefined, FULL_TYPE | ts.TypeFormatFlags.InTypeAlias)}`;
}

/** Code on one line, without its comments. */
export function oneLine(code: string): string {
  return withoutReadonly(code)
    .replace(/\/\*.*?\*\/|^\s*\/\/[^\n]*/gms, '')
    .replace(/,?\s*\n\s*(?=[)>\]])|(?<=[(<[])\s*\n\s*/g, '')
    .replace(/\s+/g, ' ')
    .replace(/; }/g, ' }')
    .replace(/: \| /g, ': ');
}

/** Nearly every property is `readonly`, so the pages leave the word out. */
function withoutReadonly(code: string): string {
  return code.replace(/\breadonly (?=\w+\??:|\[\w+(:| in ))/g, '');
}
