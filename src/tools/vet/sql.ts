const STRINGS_AND_COMMENTS = /'[^']*'?|"[^"]*"?|--[^\n]*|\/\*.*?(\*\/|$)/gs;

const HARMS: [RegExp, string][] = [
  [/^(drop|truncate|delete)\s|^(alter|with)\b.*\s(drop|delete)\s/is, 'deletes data from a database'],
  [/^update\s(?!.*\swhere\s)/is, 'overwrites every row of a table'],
  [/^(grant|revoke|(alter|create)\s+(user|role))\s/i, 'changes database privileges'],
  [/^(\\!|\.shell|\.system)/, 'runs a command from a database client'],
];

/** What harm these SQL statements would do, judged by their keywords outside strings and comments. */
export function harmOfSql(sql: string): string | undefined {
  const statements = sql.replace(STRINGS_AND_COMMENTS, ' _ ').split(';');
  return HARMS.find(([pattern]) => statements.some((text) => pattern.test(text.replace(/^[\s_]+/, ''))))?.[1];
}
