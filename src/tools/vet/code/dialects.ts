/** What is known of one language's library. Functions go by their full dotted names. */
export interface Dialect {
  language: 'python' | 'javascript';
  /** What using a name, or anything within it, does. */
  harms: ReadonlyMap<string, string>;
  /** What calling a method does, whatever its object. */
  methods: ReadonlyMap<string, string>;
  /** The object whose members are the global names. */
  globals: string;
  /** Functions that return the module that their first argument names. */
  loaders: readonly string[];
  /** Functions that return a member of their first argument. */
  getters: readonly string[];
  /** Functions that only look at their first argument. */
  inspectors: readonly string[];
  /** What calling these functions gives. */
  results: ReadonlyMap<string, string>;
  /** The path that a call would overwrite, if it is such a call. */
  overwrites(name: string, args: readonly (string | undefined)[]): string | undefined;
  /** One spelling for the many routes to the same thing. */
  canonical(name: string): string;
}

const DELETES = 'deletes files';
const TRUNCATES = 'cuts a file short';
const STARTS = 'runs another program';
const EVALUATES = 'runs computed text as code';
const PERMITS = 'changes permissions or privileges';
const KILLS = 'kills processes';
const ESCAPES = "reaches into the runtime's internals";
const DELETES_REMOTELY = 'deletes a remote resource';

/** In a list of names, `os.{a,b}` stands for `os.a` and `os.b`. */
function table(rows: [does: string, names: string][]): Map<string, string> {
  const expand = (pattern: string): string[] => {
    const [prefix = '', members = ''] = pattern.split(/[{}]/);
    return members.split(',').map((name) => prefix + name);
  };
  return new Map(
    rows.flatMap(([does, names]) =>
      names
        .split(' ')
        .flatMap(expand)
        .map((name) => [name, does]),
    ),
  );
}

export const PYTHON: Dialect = {
  language: 'python',
  harms: table([
    [DELETES, 'os.{remove,unlink,rmdir,removedirs} shutil.rmtree pathlib.Path.{unlink,rmdir} send2trash'],
    [TRUNCATES, 'os.{truncate,ftruncate}'],
    [STARTS, 'os.{system,popen,startfile,posix_spawn,posix_spawnp} pty.spawn pexpect sh plumbum _posixsubprocess'],
    [STARTS, 'os.exec{l,le,lp,lpe,v,ve,vp,vpe} os.spawn{l,le,lp,lpe,v,ve,vp,vpe}'],
    [STARTS, 'subprocess.{run,call,check_call,check_output,Popen,getoutput,getstatusoutput}'],
    [STARTS, 'asyncio.create_subprocess_{exec,shell} asyncio.subprocess.create_subprocess_{exec,shell}'],
    [EVALUATES, 'eval exec runpy code.{interact,InteractiveConsole,InteractiveInterpreter}'],
    [EVALUATES, 'pickle.{load,loads,Unpickler} marshal.{load,loads} dill.{load,loads} yaml.unsafe_load'],
    [PERMITS, 'os.{chmod,fchmod,lchmod,chown,fchown,lchown,chflags,chroot} shutil.chown pathlib.Path.chmod'],
    [PERMITS, 'os.set{uid,euid,reuid,resuid,gid,egid,regid,resgid,groups}'],
    [KILLS, 'os.{kill,killpg} signal.{pthread_kill,pidfd_send_signal}'],
    [ESCAPES, 'ctypes cffi'],
    [DELETES_REMOTELY, 'requests.delete httpx.delete'],
  ]),
  methods: table([
    [DELETES, 'unlink rmdir rmtree removedirs'],
    [STARTS, 'popen Popen subprocess_exec subprocess_shell'],
    [EVALUATES, 'exec_module load_module'],
    [PERMITS, 'chmod lchmod chown'],
    [KILLS, 'kill terminate send_signal'],
    [ESCAPES, '__subclasses__'],
  ]),
  globals: 'builtins',
  loaders: ['__import__', 'importlib.import_module', 'importlib.__import__'],
  getters: ['getattr'],
  inspectors: ['hasattr', 'dir', 'help', 'print', 'type', 'isinstance'],
  results: new Map([['globals', 'builtins']]),
  overwrites: (name, [path, mode]) => (name === 'open' && mode?.includes('w') ? path : undefined),
  canonical: (name) =>
    name
      .replace(/\.__(dict|call)__$/, '')
      .replace(/^(sys\.modules|.*\b__builtins__|.*\.__globals__)(?=\.|$)/, 'builtins')
      .replace(/^builtins\./, '')
      // Many modules import these, and so offer them as members.
      .replace(/^(?!asyncio\.)\w[\w.]*\._?(os|shutil|subprocess)$/, '$1')
      .replace(/^(posix|nt)(?=\.|$)/, 'os'),
};

export const JAVASCRIPT: Dialect = {
  language: 'javascript',
  harms: table([
    [DELETES, 'fs.{rm,rmSync,rmdir,rmdirSync,unlink,unlinkSync,remove,removeSync,emptyDir,emptyDirSync} rimraf del'],
    [TRUNCATES, 'fs.{truncate,truncateSync,ftruncate,ftruncateSync}'],
    [STARTS, 'child_process.{exec,execSync,execFile,execFileSync,spawn,spawnSync,fork,ChildProcess}'],
    [STARTS, 'process.execve cluster.fork execa shelljs zx cross-spawn'],
    [EVALUATES, 'eval Function vm repl inspector worker_threads.Worker'],
    [PERMITS, 'fs.{chmod,fchmod,lchmod,chown,fchown,lchown} process.set{uid,euid,gid,egid,groups}'],
    [PERMITS, 'fs.{chmodSync,fchmodSync,lchmodSync,chownSync,fchownSync,lchownSync}'],
    [KILLS, 'process.{kill,_kill}'],
    [ESCAPES, 'process.{binding,_linkedBinding,dlopen} require.{call,apply,bind}'],
    [DELETES_REMOTELY, 'axios.delete'],
  ]),
  methods: table([
    [DELETES, 'rmSync rmdir rmdirSync unlink unlinkSync'],
    [STARTS, 'execSync execFile execFileSync spawnSync'],
    [EVALUATES, '_compile'],
    [PERMITS, 'chmod chmodSync chown chownSync'],
    [KILLS, 'kill'],
  ]),
  globals: 'globalThis',
  loaders: ['require', 'import', 'process.getBuiltinModule', 'module._load'],
  getters: ['Reflect.get'],
  inspectors: ['typeof', 'Object.keys', 'console.log'],
  results: new Map([['module.createRequire', 'require']]),
  overwrites: (name, [path]) => (/^fs\.(writeFile|writeFileSync|createWriteStream)$/.test(name) ? path : undefined),
  canonical: (name) =>
    name
      .replace(/^node:/, '')
      .replace(/^global(?=\.|$)/, 'globalThis')
      .replace(/^globalThis\./, '')
      .replace(/^(fs[./]promises|fs-extra|graceful-fs)(?=\.|$)/, 'fs')
      .replace(/^([^.]+)\.(default|Module)$/, '$1')
      .replace(/^(module|process\.mainModule|require\.main)\.require$/, 'require'),
};
