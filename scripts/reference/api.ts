// Reads the public surface from the source: each subpath's exports, and the unexported types that they mention.
import ts from 'typescript';
import { entries } from '../entries.js';
import { aliasedText, commentOf, isPublic, oneLine, typeParameters, typeSuffix } from './source-text.js';

export interface Member {
  readonly name: string;
  readonly signature: string;
  readonly comment: string;
  /** The commented members of the object types that are written inside its signature. */
  readonly members: readonly Member[];
  /** Whether its comment was written for another type, which this one extends or implements. */
  readonly isInherited?: boolean;
}

export interface Item extends Member {
  readonly kind: 'value' | 'type' | 'unexported';
}

export interface Subpath {
  readonly specifier: string;
  readonly items: readonly Item[];
}

export function isOptions({ name }: Item): boolean {
  return name.endsWith('Options');
}

/** Every subpath, in the order of `exports`. An unexported type is listed under the first that mentions it. */
export function readApi(): Subpath[] {
  const { config } = ts.readConfigFile('tsconfig.json', ts.sys.readFile);
  const program = ts.createProgram(Object.values(entries), ts.parseJsonConfigFileContent(config, ts.sys, '.').options);
  const checker = program.getTypeChecker();
  const modules = Object.entries(entries).map(([specifier, source]) => {
    const module = checker.getSymbolAtLocation(program.getSourceFile(source) as ts.SourceFile) as ts.Symbol;
    return { specifier, exports: checker.getExportsOfModule(module) };
  });
  const reader = new ItemReader(
    checker,
    modules.flatMap(({ exports }) => exports),
  );
  return modules.map(({ specifier, exports }) => ({ specifier, items: reader.read(exports) }));
}

class ItemReader {
  readonly #checker: ts.TypeChecker;
  /** Every symbol that has an item, or is about to get one. */
  readonly #listed: Set<ts.Symbol>;
  #mentioned: ts.Symbol[] = [];

  constructor(checker: ts.TypeChecker, allExports: readonly ts.Symbol[]) {
    this.#checker = checker;
    const targets = allExports.map((symbol) => this.#target(symbol));
    this.#listed = new Set(targets.flatMap((symbol) => [symbol, this.#classOf(symbol) ?? symbol]));
  }

  read(exports: readonly ts.Symbol[]): Item[] {
    this.#mentioned = [];
    const items = exports.map((symbol) => {
      const target = this.#target(symbol);
      const isTypeOnly = symbol.declarations?.some(ts.isTypeOnlyImportOrExportDeclaration);
      return this.#item(symbol.name, target, target.flags & ts.SymbolFlags.Value && !isTypeOnly ? 'value' : 'type');
    });
    // The list grows as it is read.
    for (const symbol of this.#mentioned) items.push(this.#item(symbol.name, symbol, 'unexported'));
    return items.sort((a, b) => a.name.localeCompare(b.name, 'en'));
  }

  #item(name: string, symbol: ts.Symbol, kind: Item['kind']): Item {
    const shown = this.#classOf(symbol) ?? symbol;
    const nodes = declarationsOf(shown);
    const [node] = nodes;
    if (!node) throw new Error(`${name} is exported, but has no public declaration in src/`);
    const comments = [declarationsOf(symbol)[0] ?? node, ...nodes].map(commentOf);
    // A class that is exported through a constant may repeat the constant's comment, or begin with it.
    const distinct = [...new Set(comments)].filter(
      (text) => !comments.some((other) => other !== text && other.includes(text)),
    );
    return { name, kind, comment: distinct.join('\n\n'), ...this.#shape(name, shown, node, kind) };
  }

  #shape(name: string, symbol: ts.Symbol, node: ts.Declaration, kind: Item['kind']): Omit<Member, 'name' | 'comment'> {
    const checker = this.#checker;
    if (ts.isClassDeclaration(node) || ts.isInterfaceDeclaration(node)) {
      const keyword = ts.isClassDeclaration(node) && kind === 'value' ? 'class' : 'interface';
      const type = checker.getDeclaredTypeOfSymbol(symbol);
      // What it inherits from our own types is among its members, so only other bases are named.
      const bases = (node.heritageClauses ?? []).filter(
        ({ token, types }) =>
          token === ts.SyntaxKind.ImplementsKeyword || types.some((base) => this.#isNamedBase(base)),
      );
      const head = [`${keyword} ${name}${typeParameters(node)}`, ...bases.map((clause) => clause.getText())].join(' ');
      const statics = keyword === 'class' ? this.#members(checker.getTypeOfSymbol(symbol), 'static ') : [];
      return { signature: oneLine(head), members: [...statics, ...this.#members(type)] };
    }
    if (ts.isTypeAliasDeclaration(node)) {
      const head = oneLine(`type ${name}${typeParameters(node)}`);
      const type = checker.getDeclaredTypeOfSymbol(symbol);
      const isComposed = ts.isIntersectionTypeNode(node.type) || ts.isTypeReferenceNode(node.type);
      const members = isComposed && !type.isUnion() ? this.#members(type) : [];
      if (members.length > 0) return { signature: head, members };
      this.#noteTypes(node.type);
      return { signature: `${head} =${aliasedText(checker, node)}`, members: [] };
    }
    const keyword = ts.isFunctionDeclaration(node) ? 'function' : 'const';
    const overloads = declarationsOf(symbol).map((each) => this.#member(`${keyword} ${name}`, each));
    return {
      signature: overloads.map(({ signature }) => signature).join('\n'),
      members: overloads.flatMap(({ members }) => members),
    };
  }

  /** The public members of a type, inherited ones included. */
  #members(type: ts.Type, prefix = ''): Member[] {
    const unnamed = [
      ...type.getConstructSignatures().map(({ declaration }) => ['constructor', declaration] as const),
      ...type.getCallSignatures().map(({ declaration }) => ['', declaration] as const),
    ].flatMap(([label, node]) => (node && isPublic(node) ? [this.#member(label, node)] : []));
    const named = type.getProperties().flatMap((symbol) => {
      const nodes = declarationsOf(symbol);
      const optional = symbol.flags & ts.SymbolFlags.Optional ? '?' : '';
      return (symbol.flags & ts.SymbolFlags.Method ? nodes : nodes.slice(0, 1)).map((node) => {
        const member = this.#member(`${prefix}${ts.getNameOfDeclaration(node)?.getText()}${optional}`, node);
        // A member without a comment has that of the interface which it implements.
        const comment = member.comment || ts.displayPartsToString(symbol.getDocumentationComment(this.#checker));
        const isOwn = member.comment && type.getSymbol()?.declarations?.some((owner) => owner === node.parent);
        return { ...member, name: symbol.name, comment, isInherited: !isOwn };
      });
    });
    return [...unnamed, ...named];
  }

  #member(label: string, node: ts.Declaration): Member {
    const { type, parameters = [] } = node as Partial<ts.SignatureDeclarationBase>;
    const types = [...parameters.map((parameter) => parameter.type), type].filter((each) => each !== undefined);
    for (const each of types) this.#noteTypes(each);
    const members = types
      .flatMap(objectLiterals)
      .flatMap((literal) => this.#members(this.#checker.getTypeFromTypeNode(literal)))
      .filter(({ comment }) => comment);
    const signature = oneLine(label + typeSuffix(this.#checker, node));
    return { name: label, signature, comment: commentOf(node), members };
  }

  /** Gives an item to each type of ours that a signature mentions, unless it only computes other types. */
  #noteTypes(node: ts.Node): void {
    const named = ts.isTypeReferenceNode(node) && this.#checker.getSymbolAtLocation(node.typeName);
    const symbol = named && this.#target(named);
    if (symbol && !this.#listed.has(symbol) && declarationsOf(symbol).some(describesData)) {
      this.#listed.add(symbol);
      this.#mentioned.push(symbol);
    }
    node.forEachChild((child) => this.#noteTypes(child));
  }

  #isNamedBase(base: ts.ExpressionWithTypeArguments): boolean {
    const symbol = this.#checker.getTypeAtLocation(base).getSymbol();
    return Boolean(symbol && symbol.flags & ts.SymbolFlags.Interface && declarationsOf(symbol).length === 0);
  }

  /** The class that a symbol stands for. `ExecutionLoop` is a constant and a type alias over a class. */
  #classOf(symbol: ts.Symbol): ts.Symbol | undefined {
    const declared = this.#checker.getDeclaredTypeOfSymbol(symbol).getSymbol();
    return symbol.flags & ts.SymbolFlags.Value && declared && declared.flags & ts.SymbolFlags.Class
      ? declared
      : undefined;
  }

  #target(symbol: ts.Symbol): ts.Symbol {
    return symbol.flags & ts.SymbolFlags.Alias ? this.#checker.getAliasedSymbol(symbol) : symbol;
  }
}

/** A symbol's public declarations. The implementation of an overloaded function is not one. */
function declarationsOf(symbol: ts.Symbol): ts.Declaration[] {
  const nodes = symbol.declarations ?? [];
  const overloads = nodes.filter((node) => ts.isFunctionLike(node) && !(node as ts.FunctionLikeDeclaration).body);
  return (overloads.length > 0 ? overloads : nodes).filter(isPublic);
}

function describesData(node: ts.Declaration): boolean {
  if (ts.isTypeAliasDeclaration(node)) return !ts.isConditionalTypeNode(node.type) && !ts.isMappedTypeNode(node.type);
  return ts.isInterfaceDeclaration(node) || ts.isClassDeclaration(node);
}

function objectLiterals(node: ts.Node): ts.TypeLiteralNode[] {
  return ts.isTypeLiteralNode(node) ? [node] : node.getChildren().flatMap(objectLiterals);
}
