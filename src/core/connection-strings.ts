// Puts a user's login into the connection strings that the user's Secret holds.

const URI_KEYS = ["uri", "external-uri"];

const percentEncoded = (text: string): string =>
  encodeURIComponent(text).replaceAll(/[!'()*]/g, (mark) => `%${mark.charCodeAt(0).toString(16).toUpperCase()}`);

/** The login (`user:password@`) of a connection string, which stands between the scheme and the hosts. */
export const loginInUri = (name: string, password: string): string =>
  `${percentEncoded(name)}:${percentEncoded(password)}@`;

/**
 * The connection strings in a user's Secret, with the given user name and password in place of their own. A connection string that the
 * Secret lacks is not added.
 */
export function urisWithLogin(data: Readonly<Record<string, string>>, login: string): Record<string, string> {
  const withLogin = (uri: string): string =>
    uri.replace(/^(\s*mongodb(?:\+srv)?:\/\/)(?:[^/?]*@)?/, (_whole, scheme: string) => scheme + login);
  return Object.fromEntries(
    Object.entries(data).flatMap(([key, value]) => (URI_KEYS.includes(key) ? [[key, withLogin(value)]] : [])),
  );
}
