import { dangerous, type Program, type ProgramTable, UNLISTED } from '../shell/effects.js';
import { Options } from '../shell/options.js';

function always(does: string): Program {
  return () => [dangerous(does)];
}

function withOption(options: string, does: string): Program {
  return (args) => [new Options(args).has(options) ? dangerous(does) : UNLISTED];
}

/** Dangerous unless it is only asked to list. */
function unlessListing(options: string, does: string): Program {
  return (args) => [new Options(args).has(options) ? UNLISTED : dangerous(does)];
}

/** Dangerous with one of these verbs among its first operands, which leaves room for groups and options' values. */
function withVerb(verbs: RegExp, does: string, within = 4): Program {
  return (args) => {
    const operands = new Options(args).operands.slice(0, within);
    return [operands.some((arg) => verbs.test(arg.text)) ? dangerous(does) : UNLISTED];
  };
}

/** Programs that destroy data, change permissions or end processes. */
export const DESTROYERS: ProgramTable = {
  'rm unlink srm rimraf del-cli trash trash-put trash-empty tmpwatch tmpreaper': always('deletes files'),
  rmdir: always('deletes folders'),
  'shred wipe scrub': always('destroys the contents of files'),
  truncate: always('cuts files short'),
  'mkfs mke2fs mkswap mkdosfs newfs wipefs blkdiscard': always('erases a disk'),
  'lvremove vgremove pvremove lvreduce cryptsetup': always('changes or erases a volume'),
  'fdisk sfdisk cfdisk gdisk sgdisk parted': unlessListing('-l --list', 'changes disk partitions'),
  'zfs zpool btrfs diskutil': withVerb(/^(destroy|rollback|delete|erase\w+|zeroDisk)$/, 'erases a volume'),
  'fdupes jdupes': withOption('-d --delete', 'deletes files'),
  history: withOption('-c -d', "erases the shell's history"),
  journalctl: withOption('--vacuum-size --vacuum-time --vacuum-files', 'deletes logs'),
  crontab: unlessListing('-l -e', 'replaces or removes scheduled jobs'),
  atrm: always('removes scheduled jobs'),

  'chmod setfacl chattr chflags chcon setcap': always('changes permissions'),
  'chown chgrp': always('changes who owns files'),
  'useradd userdel usermod adduser deluser groupadd groupdel groupmod addgroup delgroup': always('changes accounts'),
  'passwd chpasswd gpasswd chage chsh visudo sudoedit vipw': always('changes accounts'),
  'newgrp sg setpriv setenforce': always('changes privileges'),
  'iptables ip6tables': unlessListing('-L --list -S --list-rules', 'changes the firewall'),
  'ufw nft': withVerb(/^(allow|deny|disable|enable|reset|add|delete|flush)$/, 'changes the firewall'),
  mount: (args) => [
    args.some((arg) => arg.text.includes('remount')) ? dangerous('changes what a file system permits') : UNLISTED,
  ],
  'insmod rmmod modprobe kexec': always('changes the running kernel'),
  sysctl: (args) => [args.some((arg) => /=|^-[wp]/.test(arg.text)) ? dangerous('changes the kernel') : UNLISTED],

  kill: (args) => [/^-(0|l|L)$/.test(args[0]?.text ?? '') ? UNLISTED : dangerous('kills processes')],
  'pkill killall killall5 skill xkill': always('kills processes'),
  fuser: withOption('-k --kill', 'kills processes'),
  'shutdown reboot halt poweroff init telinit': always('stops the machine'),
  'systemctl service launchctl supervisorctl pm2': withVerb(
    /^(stop|kill|restart|disable|mask|delete|unload|bootout|reboot|poweroff|halt)$/,
    'stops a service',
  ),

  'apt apt-get aptitude yum dnf zypper apk brew snap port': withVerb(
    /^(remove|purge|autoremove|erase|uninstall|del)$/,
    'removes software from the system',
    2,
  ),
  dpkg: withOption('-r -P --remove --purge', 'removes software from the system'),
  rpm: withOption('-e --erase', 'removes software from the system'),
  pacman: withOption('-R --remove', 'removes software from the system'),

  'dropdb dropuser': always('deletes from a database'),
  mysqladmin: withVerb(/^(drop|shutdown|kill|password)$/, 'drops, stops or changes a database', 8),
  'redis-cli valkey-cli': withVerb(/^(flushall|flushdb|del|unlink|shutdown|eval)$/i, 'deletes from a database', 8),
  'terraform tofu pulumi cdk': withVerb(/^(destroy|apply|up|rm)$/, 'may destroy infrastructure', 2),
  'aws gcloud gsutil az doctl gh heroku flyctl helm rclone s3cmd temporal': withVerb(
    /^(rm|rb|del|purge|uninstall|(\w+:)?(delete|destroy|terminate|remove)(-[\w-]+)?)$/,
    'deletes remote resources',
    6,
  ),
  'hg svn': withVerb(/^(rm|remove|del|delete|revert|purge|strip|rollback|rebase|histedit)$/, 'discards work', 1),
};
